package org.pingless.platforms

import java.util.Enumeration

/** From platforms/art/native/verifier.cc. */
private external fun verify(type: Class<*>)

/** Prints a line for each class of an APK on the class path: its name, a tab, and `verified` or else the error. */
fun main(arguments: Array<String>) {
    System.loadLibrary("verifier")
    val dexFile = Class.forName("dalvik.system.DexFile").getConstructor(String::class.java).newInstance(arguments[0])
    val names = dexFile.javaClass.getMethod("entries").invoke(dexFile) as Enumeration<*>
    while (names.hasMoreElements()) {
        val name = names.nextElement() as String
        val verdict = try {
            verify(Class.forName(name, false, ClassLoader.getSystemClassLoader()))
            "verified"
        } catch (failure: Throwable) {
            failure.toString().replace('\n', ' ')
        }
        println("$name\t$verdict")
    }
}
