<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    xmlns:tools="http://schemas.android.com/tools">

    <uses-permission android:name="android.permission.INTERNET" />
    <uses-permission android:name="android.permission.ACCESS_NETWORK_STATE" />
    <!-- Before API 31 only a request can follow the network under the VPN. -->
    <uses-permission android:name="android.permission.CHANGE_NETWORK_STATE" android:maxSdkVersion="30" />
    <uses-permission android:name="android.permission.FOREGROUND_SERVICE" />
    <uses-permission android:name="android.permission.FOREGROUND_SERVICE_SYSTEM_EXEMPTED" />
    <uses-permission android:name="android.permission.POST_NOTIFICATIONS" />
    <uses-permission android:name="android.permission.RECEIVE_BOOT_COMPLETED" />

    <!-- The apps that can be named as a connection's owner, and those that must stay outside the tunnel. -->
    <queries>
        <intent>
            <action android:name="android.intent.action.MAIN" />
            <category android:name="android.intent.category.LAUNCHER" />
        </intent>
        <intent>
            <action android:name="android.intent.action.VIEW" />
            <category android:name="android.intent.category.BROWSABLE" />
            <data android:scheme="http" />
        </intent>
        <intent>
            <action android:name="android.intent.action.VIEW" />
            <category android:name="android.intent.category.BROWSABLE" />
            <data android:scheme="https" />
        </intent>
        <intent>
            <action android:name="android.net.conn.CAPTIVE_PORTAL" />
        </intent>
        <intent>
            <action android:name="android.telephony.ims.ImsService" />
        </intent>
        <intent>
            <action android:name="android.telephony.VisualVoicemailService" />
        </intent>
        <package android:name="com.google.android.projection.gearhead" />
        <package android:name="com.google.android.apps.messaging" />
        <package android:name="com.google.android.ims" />
        <package android:name="com.att.mobile.android.vvm" />
        <package android:name="com.comcast.modesto.vvm.client" />
        <package android:name="com.dish.vvm" />
        <package android:name="com.metropcs.service.vvm" />
        <package android:name="com.mizmowireless.vvm" />
        <package android:name="com.samsung.attvvm" />
        <package android:name="com.tmobile.vvm.application" />
        <package android:name="com.vna.service.vvm" />
    </queries>

    <!-- Clear text is for a trial study without TLS, of which the volunteer is told before joining. -->
    <application
        android:name=".PinglessApplication"
        android:allowBackup="false"
        android:dataExtractionRules="@xml/data_extraction_rules"
        android:fullBackupContent="false"
        android:icon="@mipmap/ic_launcher"
        android:label="@string/app_name"
        android:supportsRtl="true"
        android:theme="@style/Theme.Pingless"
        android:usesCleartextTraffic="true">

        <!-- Without an affinity, no other app's screen can slip into this task and pass for the consent. -->
        <activity
            android:name=".ui.MainActivity"
            android:exported="true"
            android:launchMode="singleTask"
            android:taskAffinity=""
            android:windowSoftInputMode="adjustResize">
            <intent-filter>
                <action android:name="android.intent.action.MAIN" />
                <category android:name="android.intent.category.LAUNCHER" />
            </intent-filter>
            <intent-filter>
                <action android:name="android.intent.action.VIEW" />
                <category android:name="android.intent.category.DEFAULT" />
                <category android:name="android.intent.category.BROWSABLE" />
                <data android:scheme="pingless" />
                <data android:host="join" />
            </intent-filter>
        </activity>

        <provider
            android:name=".ui.settings.ExportProvider"
            android:authorities="${applicationId}.export"
            android:exported="false"
            android:grantUriPermissions="true">
            <meta-data android:name="android.support.FILE_PROVIDER_PATHS" android:resource="@xml/export_paths" />
        </provider>

        <!-- Android's own check accepts a VPN app for this type; lint knows only of the alarm permissions. -->
        <service
            android:name=".tunnel.TunnelService"
            android:exported="false"
            android:foregroundServiceType="systemExempted"
            android:permission="android.permission.BIND_VPN_SERVICE"
            tools:ignore="ForegroundServicePermission">
            <intent-filter>
                <action android:name="android.net.VpnService" />
            </intent-filter>
            <meta-data android:name="android.net.VpnService.SUPPORTS_ALWAYS_ON" android:value="true" />
        </service>

        <service
            android:name=".tunnel.MeasuringTile"
            android:exported="true"
            android:icon="@drawable/ic_measuring"
            android:label="@string/tunnel_name"
            android:permission="android.permission.BIND_QUICK_SETTINGS_TILE">
            <intent-filter>
                <action android:name="android.service.quicksettings.action.QS_TILE" />
            </intent-filter>
            <meta-data android:name="android.service.quicksettings.TOGGLEABLE_TILE" android:value="true" />
        </service>

        <receiver android:name=".tunnel.PauseReceiver" android:exported="false" />

        <receiver android:name=".tunnel.ResumeReceiver" android:exported="false">
            <intent-filter>
                <action android:name="android.intent.action.BOOT_COMPLETED" />
                <action android:name="android.intent.action.MY_PACKAGE_REPLACED" />
            </intent-filter>
        </receiver>

        <provider
            android:name="androidx.startup.InitializationProvider"
            android:authorities="${applicationId}.androidx-startup"
            android:exported="false"
            tools:node="merge">
            <meta-data android:name="androidx.work.WorkManagerInitializer" tools:node="remove" />
            <!-- It would have Google's services download a font, though the app promises to make no request. -->
            <meta-data android:name="androidx.emoji2.text.EmojiCompatInitializer" tools:node="remove" />
        </provider>
    </application>
</manifest>
