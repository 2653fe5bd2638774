<?xml version="1.0" encoding="utf-8"?>
<resources>
    <!-- The answers. Their own words are in the module `store`, which the Linux agent shares. -->
    <string name="answers">What is slow here?</string>
    <string name="answers_none">Your records on this network point to no one cause. Pingless names one only when the evidence is clear, so this does not prove that all is well.</string>
    <plurals name="answers_more">
        <item quantity="one">%1$s more finding</item>
        <item quantity="other">%1$s more findings</item>
    </plurals>
    <string name="answer_advice">One thing to try</string>
    <string name="answer_basis">From %1$s, until %2$s</string>
    <plurals name="measurements">
        <item quantity="one">%1$s measurement</item>
        <item quantity="other">%1$s measurements</item>
    </plurals>

    <!-- Delay under load -->
    <string name="under_load">Delay under load</string>
    <string name="under_load_none">Nothing to compare yet. Use your apps as usual during a large download or upload, and this will show how much longer they had to wait.</string>
    <string name="under_load_legend">Each time is one round trip to the same servers. The grade goes by the busy time: good is under 60\u00A0ms, and poor is 200\u00A0ms or more. The list of apps leaves busy times out.</string>
    <string name="load_download">During downloads</string>
    <string name="load_upload">During uploads</string>
    <string name="load_both">During both at once</string>
    <string name="load_idle">Quiet</string>
    <string name="load_loaded">Busy</string>
    <string name="load_added">Added</string>
    <string name="grade_excellent">Excellent</string>
    <string name="grade_good">Good</string>
    <string name="grade_fair">Fair</string>
    <string name="grade_poor">Poor</string>

    <!-- Live connections -->
    <string name="connections_title">Connections</string>
    <string name="connections_text">Who your apps are talking to right now</string>
    <string name="connections_none">No open connections</string>
    <plurals name="connections_open">
        <item quantity="one">%1$s open now</item>
        <item quantity="other">%1$s open now</item>
    </plurals>
    <string name="connections_closed">Just closed</string>
    <string name="connections_choose_app">Choose an app</string>
    <string name="connections_all_apps">All apps</string>
    <string name="connection_many_peers">Many addresses</string>
    <string name="connection_title">Connection</string>
    <string name="connection_status">Status</string>
    <string name="connection_open">Open</string>
    <string name="connection_closed">Closed</string>
    <string name="connection_gone">This connection ended a while ago. Go back to see the open ones.</string>
    <string name="connection_domain">Server</string>
    <string name="connection_address">Address</string>
    <string name="connection_port">Port</string>
    <string name="connection_protocol">Protocol</string>
    <string name="connection_tls">TLS %1$s</string>
    <string name="connection_received">Received</string>
    <string name="connection_sent">Sent</string>
    <string name="connection_download">Download speed</string>
    <string name="connection_upload">Upload speed</string>
    <string name="connection_round_trip">Round trip</string>
    <string name="connection_began">Began</string>
    <string name="connection_active">Active for</string>

    <!-- DNS -->
    <string name="dns_title">DNS</string>
    <string name="dns_row_text">The names that your apps look up</string>
    <string name="dns_text">Before an app connects, it looks up the server’s address. This is how long that typically takes.</string>
    <string name="dns_since">%1$s since %2$s</string>
    <plurals name="look_ups">
        <item quantity="one">%1$s look-up</item>
        <item quantity="other">%1$s look-ups</item>
    </plurals>
    <string name="dns_empty">No look-ups yet</string>
    <string name="dns_empty_text">They show up here as your apps go online. Some kinds of Private DNS hide them altogether.</string>
    <string name="dns_resolvers">Who answers</string>
    <string name="dns_encrypted_text">Encrypted look-ups hide their names, and their times are estimates.</string>
    <string name="dns_commonest">Looked up most</string>
    <string name="dns_log">Latest look-ups</string>
    <string name="resolver_link">Your router</string>
    <string name="resolver_private">Inside this network</string>
    <string name="resolver_public">On the internet</string>
    <string name="resolver_encrypted">Encrypted</string>
    <string name="resolver_plain">Not encrypted</string>

    <!-- Data by app -->
    <string name="data_title">Data by app</string>
    <string name="data_row_text">How much each app sends and receives</string>
    <string name="data_both_ways">%1$s received · %2$s sent</string>
    <string name="data_legend">This is what passed through Pingless since %1$s, without the packets’ headers. Your carrier counts a little more.</string>
</resources>
