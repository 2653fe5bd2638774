package android.os;

/** Takes the place of the framework's class, which reads the phone's system properties. */
public final class Build {
    public static final class VERSION {
        public static final int SDK_INT = 29;
    }
}
