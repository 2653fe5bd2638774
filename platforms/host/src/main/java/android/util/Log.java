package android.util;

/** Takes the place of the framework's class, whose methods are native. OkHttp logs through it. */
public final class Log {
    public static boolean isLoggable(String tag, int level) {
        return false;
    }

    public static int println(int level, String tag, String message) {
        System.err.println(tag + ": " + message);
        return 0;
    }
}
