package org.pingless.linux.run

import java.io.File

private val TUN = File("/dev/net/tun")

/** Fails with the way out if the user cannot open the TUN device. */
internal fun checkTunAccess() {
    if (!TUN.exists()) {
        throw RunFailure("$TUN is missing; as root, run `modprobe tun`, or start a container with `--device $TUN`")
    }
    if (!TUN.canRead() || !TUN.canWrite()) {
        throw RunFailure("$TUN is closed to this user; as root, run `chmod 666 $TUN`, which is the usual mode")
    }
}

/** Says why the namespaces could not be set up and how to allow them. [complaint] is what the failed step said. */
internal fun explainSetUpFailure(complaint: String): String {
    val closed = "user namespaces are closed to this user ($complaint)"
    val lock = listOf(
        Setting("kernel.unprivileged_userns_clone", closed = "0", open = "1"),
        Setting("user.max_user_namespaces", closed = "0", open = "15000"),
        Setting("user.max_net_namespaces", closed = "0", open = "15000"),
        Setting("user.max_mnt_namespaces", closed = "0", open = "15000"),
        Setting("kernel.apparmor_restrict_unprivileged_userns", closed = "1", open = "0"),
    ).find { it.isClosed }
    return when {
        TUN.path in complaint -> "cannot open $TUN ($complaint); start a container with `--device $TUN`"

        lock != null -> "$closed; ${lock.remedy}"

        complaint.startsWith("unshare: unshare failed") ->
            "$closed; as root, raise `sysctl user.max_user_namespaces`, or start a container with " +
                "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined`"

        else -> "cannot set up the command's network ($complaint)"
    }
}

internal fun explainHandOverFailure(reason: String): String {
    val yama = Setting("kernel.yama.ptrace_scope", closed = "3", open = "1")
    val remedy = when {
        yama.isClosed -> "boot with ${yama.name} below 3"
        else -> "that needs Linux 5.6 or later, and in a container `--cap-add SYS_PTRACE`"
    }
    return "cannot take the TUN from the command's namespace (pidfd_getfd: $reason); $remedy"
}

private class Setting(val name: String, private val closed: String, private val open: String) {
    val isClosed get() = File("/proc/sys", name.replace('.', '/')).let {
        it.canRead() && it.readText().trim() == closed
    }

    val remedy get() = "as root, run `sysctl -w $name=$open`"
}
