"""What `make apk` leaves in build/, from stand-ins for Gradle's files and for keytool."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = "tools/collect-app.sh"
NO_POLICY = '<string name="privacy_policy_url" translatable="false" /><string name="other">https://example.org</string>'
POLICY = '<string name="privacy_policy_url" translatable="false">\n  https://example.org/privacy\n</string>'


@pytest.mark.parametrize(
    ("keystore", "strings", "has_bundle"),
    [("", NO_POLICY, True), ("upload.p12", POLICY, True), ("upload.p12", NO_POLICY, False)],
    ids=["debug key", "real key and a policy", "real key and no policy"],
)
def test_a_bundle_that_play_would_take_needs_a_privacy_policy(tmp_path, keystore, strings, has_bundle):
    files = {
        SCRIPT: (Path(__file__).parents[2] / SCRIPT).read_text(),
        "agent/android/src/main/res/values/strings.xml": strings,
        "agent/android/build/outputs/apk/release/android-release.apk": "",
        "agent/android/build/outputs/bundle/release/android-release.aab": "",
        "build/tools/jdk/lib/jvm/bin/keytool": "#!/bin/sh\necho Owner: somebody\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    signing = {"PINGLESS_KEYSTORE": keystore, "PINGLESS_KEY_ALIAS": "upload"}
    done = subprocess.run([tmp_path / SCRIPT], env=os.environ | signing, capture_output=True, text=True, check=True)
    assert (tmp_path / "build/pingless.apk").exists()
    assert (tmp_path / "build/pingless.aab").exists() == has_bundle
    assert any(tmp_path.rglob("*.aab")) == has_bundle
    assert ("privacy_policy_url" in done.stderr) != has_bundle
