package com.android.org.bouncycastle.jce.provider;

import java.io.InputStream;
import java.io.OutputStream;
import java.security.Key;
import java.security.KeyStoreSpi;
import java.security.Provider;
import java.security.cert.Certificate;
import java.util.Collections;
import java.util.Date;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.Map;

/** Takes the place of the providers that only Android has, with the two services of theirs that TLS needs. */
public final class BouncyCastleProvider extends Provider {
    @SuppressWarnings("deprecation") // Android has no other constructor.
    public BouncyCastleProvider() {
        super("BC", 1, "Certificates in memory");
        put("KeyStore.BKS", Authorities.class.getName());
        put("KeyManagerFactory.PKIX", "org.conscrypt.KeyManagerFactoryImpl");
    }

    public static final class Authorities extends KeyStoreSpi {
        private final Map<String, Certificate> all = new HashMap<>();

        @Override public void engineSetCertificateEntry(String alias, Certificate value) { all.put(alias, value); }
        @Override public Certificate engineGetCertificate(String alias) { return all.get(alias); }
        @Override public Enumeration<String> engineAliases() { return Collections.enumeration(all.keySet()); }
        @Override public boolean engineContainsAlias(String alias) { return all.containsKey(alias); }
        @Override public boolean engineIsCertificateEntry(String alias) { return all.containsKey(alias); }
        @Override public boolean engineIsKeyEntry(String alias) { return false; }
        @Override public int engineSize() { return all.size(); }
        @Override public void engineDeleteEntry(String alias) { all.remove(alias); }
        @Override public void engineLoad(InputStream from, char[] password) { if (from != null) throw unused(); }
        @Override public void engineStore(OutputStream to, char[] password) { throw unused(); }
        @Override public Key engineGetKey(String alias, char[] password) { throw unused(); }
        @Override public Certificate[] engineGetCertificateChain(String alias) { throw unused(); }
        @Override public String engineGetCertificateAlias(Certificate value) { throw unused(); }
        @Override public Date engineGetCreationDate(String alias) { throw unused(); }
        @Override public void engineSetKeyEntry(String alias, Key key, char[] pin, Certificate[] c) { throw unused(); }
        @Override public void engineSetKeyEntry(String alias, byte[] key, Certificate[] all) { throw unused(); }

        private static RuntimeException unused() { return new UnsupportedOperationException(); }
    }
}
