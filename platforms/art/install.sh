#!/usr/bin/env bash
# Completes Debian 11's build of ART, the runtime of Android 10, into one that runs dex code on x86-64 Linux. Debian has
# libart as a package, and the launcher, the JIT and the core libraries only as source. ICU's Java half, the URL
# handlers and the framework come from Robolectric's android-all.
#
# Usage: install.sh FOLDER   where Gradle has left FOLDER/gradle. It adds the links FOLDER/{debian,native,java}.
set -euo pipefail

here=$(cd -P "$(dirname "$0")" && pwd)
folder=$(cd -P "$1" && pwd)
jdk=$here/../../build/tools/jdk/lib/jvm/bin
# shellcheck source=tools/debian.sh
source "$here/../../tools/debian.sh"

# Inside a repository, such as a home folder kept in git, `git apply` would pass over the patches.
export GIT_CEILING_DIRECTORIES=$cache

fetch_sources() {
  local name
  apt_get source --download-only android-platform-art android-platform-libcore
  mkdir art libcore
  tar -xf android-platform-art_*.orig.tar.* -C art --exclude=test
  tar -xf android-platform-art_*.debian.tar.* -C art
  tar -xf android-platform-libcore_*.orig.tar.* -C libcore --exclude='*/src/test'
  rm android-platform-*
  while read -r name; do git -C art apply "debian/patches/$name"; done <art/debian/patches/series
}

adapt_native_sources() {
  # StrictMath gets the C library's functions, and ICU the data that is linked into Debian's.
  grep -o 'ieee_[a-z0-9]*' libcore/ojluni/src/main/native/StrictMath.c | sort -u |
    sed 's/ieee_\(.*\)/#define & \1/' >strict_math.h
  sed -i 's,"../../external/fdlibm/fdlibm.h","strict_math.h",' libcore/ojluni/src/main/native/StrictMath.c
  sed -i -e 's/udata_setFileAccess(UDATA_NO_FILES, &status);//' \
    -e 's/icu_datamap_from_runtime_module_ == nullptr/false/' -e '/icu_datamap_from_runtime_module_ = IcuDataMap/d' \
    -e 's|^#include "ureslocs.h"|#include <unicode/udata.h>|' libcore/luni/src/main/native/libcore_icu_ICU.cpp
  # libstdc++ tells these two kinds of iterator apart.
  sed -i 's/\bArenaVector<LiveInterval\*>::iterator/Scoped&/' art/compiler/optimizing/register_allocator_linear_scan.cc
}

# Most of the time for the JIT goes into parsing headers, so its files are joined into a few.
join_jit_sources() (
  cd art
  "$here/../../build/venv/bin/python" tools/generate_operator_out.py compiler \
    compiler/{driver/compiler_options,linker/linker_patch}.h \
    compiler/optimizing/{locations,optimizing_compiler_stats}.h >compiler/operators.cc
  {
    sed -n '/generated_sources/q; s/^ *"\(.*\.cc\)",$/\1/p' compiler/Android.bp |
      grep -vE 'arm|mips|(simplifier|nodes)_shared|elf_debug_writer'
    printf '%s\n' no_debug_info.cc operators.cc
  } | sed 's/.*/#include "&"/' >joined
  # Files that use one name for different things stay apart.
  grep linear_scan joined >joined-scan.cc
  grep optimizing/ joined | grep -vE 'x86|linear_scan' | split -l 25 -d --additional-suffix=.cc - joined-
  grep optimizing/ joined | grep x86 >joined-x86.cc
  grep -v optimizing/ joined | grep -v x86 >joined-rest.cc
  grep '"jni/.*x86' joined >joined-jni-x86.cc
  grep '"utils/.*x86' joined >joined-utils-x86.cc
)

build_native() {
  mkdir -p "$prefix/work/out" "$debian/mnt"
  cd "$prefix/work"
  cp -r "$sources"/{art,libcore} "$here"/native/{Makefile,*.h} .
  cp "$here"/native/*.cc art
  adapt_native_sources
  join_jit_sources
  # shellcheck disable=SC2016 # The inner shell expands it.
  unshare --map-root-user --mount sh -c 'mount --bind . "$0/mnt" && exec unshare --root="$0" --wd=/mnt "$@"' "$debian" \
    /usr/bin/env -i PATH=/usr/bin:/bin TMPDIR=/mnt make --silent --jobs="$(nproc)"
  mv out/* ..
  rm -r "$prefix/work"
  # Only these of Debian 11's own libraries may be loaded beside the system's. JNA asks for the C library as "libc.so".
  ln -s "$debian"/usr/lib/x86_64-linux-gnu/libicu*.so.67 /lib/x86_64-linux-gnu/libc.so.6 "$prefix"
  mv "$prefix"/libc.so{.6,}
}

# Usage: dex JAR FOLDER   turns the classes in FOLDER into JAR, and adds its other files.
dex() {
  (cd "$2" && find . -name '*.class' >../files && "$jdk/jar" -c0Mf ../classes.jar @../files)
  "$jdk/java" -XX:+UseParallelGC -XX:TieredStopAtLevel=1 -Xmx3g \
    -cp "$folder/gradle/tools/builder.jar" com.android.tools.r8.D8 \
    --release --min-api 29 --android-platform-build --map-diagnostics warning none --map-diagnostics info none \
    --output "$2" classes.jar
  find "$2" -name '*.class' -delete
  "$jdk/jar" -c0Mf "$1" -C "$2" .
}

build_java() {
  local android=$folder/gradle/tools/android-all.jar
  mkdir -p "$prefix"/work/{core,framework} "$prefix/etc/tz"
  cd "$prefix/work"
  # shellcheck disable=SC2094 # These are two different files.
  sed -n "s,^ *\"\(.*/src/\(main\|lambda\)/.*\.java\)\"\,$,libcore/\1,p" \
    "$sources"/libcore/{,non_}openjdk_java_files.bp |
    grep -vE 'Java9LanguageFeatures|lambda/.*/(CallSite|Method|LambdaConv)' | sort -u >sources
  cp -r "$sources/libcore" .
  # Conscrypt is in none of these. The build of its makers takes its place, and platforms/host has the third provider.
  sed -i '/^security.provider.4=/d; s/^security.provider.1=com.android./security.provider.1=/' \
    libcore/luni/src/main/java/java/security/security.properties
  "$jdk/javac" -J-XX:TieredStopAtLevel=1 -nowarn -proc:none -encoding UTF-8 -source 8 -target 8 \
    -bootclasspath "$android" -d core @sources
  cp -r libcore/ojluni/src/main/resources/* core
  (cd libcore/luni/src/main/java && find . -name '*.properties' -exec cp --parents -t "$prefix/work/core" {} +)
  (cd core && "$jdk/jar" -xf "$android" android/icu/ com/android/okhttp/)
  dex ../core.jar core

  (cd framework && "$jdk/jar" -xf "$android" android/ com/android/internal/ && rm -r android/{icu,hardware/*/V[0-9]*})
  dex ../framework.jar framework
  "$jdk/jar" -xf "$android" usr/share/zoneinfo/tzdata
  mv usr/share/zoneinfo/tzdata ../etc/tz
  rm -r "$prefix/work"
}

debian=$(debian_packages bullseye-amd64 android-libart clang-11 libstdc++-10-dev make bash dash coreutils sed \
  android-lib{base,log,nativehelper,ziparchive,boringssl,backtrace,nativeloader,nativebridge,cutils}-dev \
  libcap-dev libicu-dev libexpat1-dev zlib1g-dev liblz4-dev)
sources=$(cached "art-sources-$(declare -f fetch_sources | digest)" with_apt bullseye-amd64 fetch_sources)

steps=(fetch_sources adapt_native_sources join_jit_sources build_native)
recipe=$({ declare -f "${steps[@]}" && cat "$here"/native/*; } | digest)
native=$(cached "art-native-$(digest <<<"$recipe ${debian##*/}")" build_native)

recipe=$({ declare -f fetch_sources dex build_java && cat "$folder"/gradle/tools/{android-all,builder}.jar; } | digest)
java=$(cached "art-java-$recipe" build_java)

ln -sfn "$debian" "$folder/debian"
ln -sfn "$native" "$folder/native"
ln -sfn "$java" "$folder/java"
