/* The native half of Scenes.down(): it spins, and then calls back into Java. */
#include <jni.h>

static __attribute__((noinline)) jlong native_spin(jlong value)
{
    for (volatile int i = 0; i < 2000; i++)
        value = value * 31 + i;
    return value;
}

JNIEXPORT jlong JNICALL Java_Scenes_down(JNIEnv *env, jclass owner, jlong value, jint depth);

JNIEXPORT jlong JNICALL Java_Scenes_down(JNIEnv *env, jclass owner, jlong value, jint depth)
{
    jmethodID up = (*env)->GetStaticMethodID(env, owner, "up", "(JI)J");
    return (*env)->CallStaticLongMethod(env, owner, up, native_spin(value), depth) + 1;
}
