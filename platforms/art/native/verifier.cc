// Runs ART's verifier on a class. Java code could do that only by initialising the class, which may need a phone.
#include "class_linker.h"
#include "handle_scope-inl.h"
#include "mirror/class-inl.h"
#include "runtime.h"
#include "scoped_thread_state_change-inl.h"

// A class that is rejected leaves a VerifyError pending.
extern "C" JNIEXPORT void Java_org_pingless_platforms_VerifierKt_verify(JNIEnv* env, jclass, jclass type) {
  art::ScopedObjectAccess access(env);
  art::StackHandleScope<1> handles(access.Self());
  auto handle = handles.NewHandle(access.Decode<art::mirror::Class>(type));
  art::Runtime::Current()->GetClassLinker()->VerifyClass(access.Self(), handle);
}
