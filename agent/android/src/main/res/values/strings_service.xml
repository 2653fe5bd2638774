<?xml version="1.0" encoding="utf-8"?>
<resources>
    <string name="tunnel_name" translatable="false">Pingless</string>

    <string name="channel_measuring">Measuring</string>
    <string name="channel_stopped">Measuring has stopped</string>

    <string name="notice_starting">Starting to measure</string>
    <string name="notice_measuring">Measuring your apps’ latency</string>
    <string name="notice_measuring_text">Pingless times connections on this phone. It never stores what they carry.</string>
    <string name="notice_pause">Pause</string>
    <string name="notice_idle">Not measuring</string>
    <string name="notice_idle_text">While “Block connections without VPN” is on, Pingless passes traffic on and records nothing.</string>
    <string name="notice_blocked">Your phone has no network</string>
    <string name="notice_blocked_text">Pingless failed and is starting again. To get online now, turn off “Block connections without VPN” in Android’s VPN settings.</string>

    <string name="notice_stopped">Measuring has stopped</string>
    <string name="notice_stopped_not_accepted">Open Pingless to see what it records, and to agree.</string>
    <string name="notice_stopped_revoked">Android disconnected Pingless. Open it to start again.</string>
    <string name="notice_stopped_another_vpn">Another VPN is on, and Android allows only one. Open Pingless to start again.</string>
    <string name="notice_stopped_failed">Pingless failed and stepped aside, so your apps use the network directly. Open it to start again.</string>
    <string name="notice_stopped_blocked">Android did not let Pingless start in the background. Open it to start again.</string>

    <string name="network_unvalidated">Android cannot reach the internet on this network, or it needs a sign-in. Nothing is recorded until that changes.</string>
    <string name="network_changing">The network has changed. So as not to cut a call or a download, recording waits until your apps have been quiet for a moment.</string>

    <string name="interrupted">Measuring was interrupted</string>
    <plurals name="interrupted_text">
        <item quantity="one">Android kept Pingless from running for about %d hour. To prevent that, set its battery use to “Unrestricted”, and allow it to start by itself if your phone has that switch.</item>
        <item quantity="other">Android kept Pingless from running for about %d hours. To prevent that, set its battery use to “Unrestricted”, and allow it to start by itself if your phone has that switch.</item>
    </plurals>
    <string name="interrupted_dismiss">Dismiss</string>
    <string name="battery_settings">Battery settings</string>

    <string name="tile_measuring">Measuring</string>
    <string name="tile_starting">Starting</string>
    <string name="tile_paused">Paused</string>
    <string name="tile_off">Off</string>
</resources>
