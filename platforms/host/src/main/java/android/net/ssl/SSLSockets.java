package android.net.ssl;

import javax.net.ssl.SSLSocket;

/** The framework's class knows only Android's own build of Conscrypt. OkHttp has other code for its makers' build. */
public final class SSLSockets {
    public static boolean isSupportedSocket(SSLSocket socket) {
        return false;
    }
}
