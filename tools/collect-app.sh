#!/usr/bin/env bash
# Copies the APK and the bundle that Gradle has built into build/, and says who signed them.
set -euo pipefail

cd "$(dirname "$0")/.."
bundle=agent/android/build/outputs/bundle/release/android-release.aab

has_privacy_policy() { grep -rqzE 'name="privacy_policy_url"[^>]*>\s*https?://' agent/android/src/*/res; }

if [[ ${PINGLESS_KEYSTORE-} ]]; then
  echo "Signed with the key $PINGLESS_KEY_ALIAS of $PINGLESS_KEYSTORE."
else
  echo "PINGLESS_KEYSTORE is not set, so both are signed with Android's debug key: fit to try, not to publish."
fi
build/tools/jdk/lib/jvm/bin/keytool -printcert -jarfile $bundle 2>/dev/null | grep -E 'Owner|SHA256:'

cp agent/android/build/outputs/apk/release/android-release.apk build/pingless.apk
wc --bytes build/pingless.apk
if [[ ${PINGLESS_KEYSTORE-} ]] && ! has_privacy_policy; then
  rm $bundle
  echo "No bundle is left: Play wants a privacy policy. Put its address in the string privacy_policy_url." >&2
else
  cp $bundle build/pingless.aab
  wc --bytes build/pingless.aab
fi
