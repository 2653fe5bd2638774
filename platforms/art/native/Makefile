# The parts of Android 10's runtime that Debian has as source and does not build. It runs inside a Debian 11 root, in
# a folder with the two source trees as art/ and libcore/. The flags for art/ must be those of Debian's libart.
CC = clang-11
CXX = clang++-11
ANDROID = /usr/lib/x86_64-linux-gnu/android
COMMON = -fPIC -w -Wno-invalid-partial-specialization -DNDEBUG -I/usr/include/android -I/usr/include/android/nativehelper
LINK = $(CXX) -fuse-ld=gold -Lout -L$(ANDROID) -o $@

ART = $(COMMON) -std=gnu++17 -include math.h -fno-rtti -fvisibility=protected \
  -D_FILE_OFFSET_BITS=64 -D_LARGEFILE_SOURCE=1 -D__STDC_FORMAT_MACROS -D__STDC_CONSTANT_MACROS \
  -DART_BASE_ADDRESS=0x60000000 -DART_DEFAULT_COMPACT_DEX_LEVEL=fast -DART_DEFAULT_GC_TYPE_IS_CMS \
  -DART_ENABLE_CODEGEN_x86 -DART_ENABLE_CODEGEN_x86_64 -DART_FRAME_SIZE_LIMIT=1736 -DART_READ_BARRIER_TYPE_IS_BAKER=1 \
  -DART_USE_READ_BARRIER=1 -DIMT_SIZE=43 -DUSE_D8_DESUGAR=1 \
  $(foreach cpu,arm arm64 x86 x86_64,-DART_STACK_OVERFLOW_GAP_$(cpu)=8192) \
  $(foreach cpu,mips mips64,-DART_STACK_OVERFLOW_GAP_$(cpu)=16384) \
  $(addprefix -Iart/,. cmdline compiler disassembler runtime libartbase libartpalette/include libdexfile libelffile libprofile)

LUNI = libcore/luni/src/main/native
OJLUNI = libcore/ojluni/src/main/native
CORE = $(COMMON) -I. -I$(LUNI) -I$(OJLUNI) -DU_USING_ICU_NAMESPACE=0 -D_LARGEFILE64_SOURCE -D_GNU_SOURCE -DLINUX -include compat.h
listed = $(addprefix $1/,$(shell sed -n 's/^ *"\(.*\.cp*\)",$$/\1/p' $1/Android.bp))
objects = $(addsuffix .o,$1)

all: out/libverifier.so out/dalvikvm out/libjavacore.so out/libopenjdk.so out/libart-compiler.so

out/libverifier.so: art/verifier.cc.o
	$(LINK) -shared $^ -lart -lbase
out/dalvikvm: art/dalvikvm/dalvikvm.cc.o
	$(LINK) -pie $^ -lsigchain -lnativehelper -llog
out/libopenjdkjvm.so: art/openjdkjvm/OpenjdkJvm.cc.o
	$(LINK) -shared $^ -lart -lbase -lnativehelper
out/libjavacore.so: $(call objects,$(call listed,$(LUNI)) libcore/dalvik/src/main/native/org_apache_harmony_dalvik_NativeTestTarget.cpp)
	$(LINK) -shared $^ -lbase -llog -lnativehelper -lcrypto -lexpat -licuuc -licui18n -lz -lziparchive
out/libopenjdk.so: $(call objects,$(call listed,$(OJLUNI))) out/libopenjdkjvm.so out/libjavacore.so
	$(LINK) -shared -Wl,-Bsymbolic $(filter %.o,$^) -lopenjdkjvm -ljavacore -lbase -llog -lnativehelper -lcrypto -licuuc -lz

libcore/%.c.o: libcore/%.c
	$(CC) $(CORE) -fcommon -c $< -o $@
libcore/%.cpp.o: libcore/%.cpp
	$(CXX) $(CORE) -std=gnu++17 -c $< -o $@
art/%.cc.o: art/%.cc
	$(CXX) $(ART) -c $< -o $@

# The JIT, unoptimised itself, which changes how long it takes and not the code that it writes. Its files are joined
# into a few, since parsing their headers is most of the work.
out/libart-compiler.so: $(patsubst %.cc,%.cc.o,$(wildcard art/joined-*.cc))
	$(LINK) -shared $^ -lart -lbase
