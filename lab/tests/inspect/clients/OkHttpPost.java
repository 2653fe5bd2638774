import okhttp3.CertificatePinner;
import okhttp3.FormBody;
import okhttp3.OkHttpClient;
import okhttp3.Request;

/** Posts a form. Then it tries twice more, at another address, with a pin that it checks after the handshake. */
class OkHttpPost {
    public static void main(String[] arguments) throws Exception {
        var form = new FormBody.Builder().add("user", arguments[1]).build();
        var request = new Request.Builder().url(arguments[0]).post(form).build();
        System.out.print(new OkHttpClient().newCall(request).execute().body().string());
        var pinned = request.newBuilder().url(arguments[2]).build();
        var pinner = new CertificatePinner.Builder().add(pinned.url().host(), "sha256/" + arguments[3]).build();
        var client = new OkHttpClient.Builder().certificatePinner(pinner).fastFallback(false).build();
        for (int i = 0; i < 2; i++) {
            try {
                System.out.println(client.newCall(pinned).execute().code());
            } catch (javax.net.ssl.SSLPeerUnverifiedException rejection) {
                System.out.println("rejected");
            }
        }
        System.exit(0);
    }
}
