package android.net.http;

import javax.net.ssl.X509TrustManager;

/** The framework's class needs Android's own build of Conscrypt. On this refusal OkHttp sorts a chain by itself. */
public final class X509TrustManagerExtensions {
    public X509TrustManagerExtensions(X509TrustManager manager) {
        throw new IllegalArgumentException("not Android's trust manager");
    }
}
