/* The native method of Shapes.java, which calls back into it. */
#include <jni.h>

JNIEXPORT jlong JNICALL Java_acme_Shapes_outward(JNIEnv *env, jclass class, jlong sum);

JNIEXPORT jlong JNICALL Java_acme_Shapes_outward(JNIEnv *env, jclass class, jlong sum)
{
    jmethodID inward = (*env)->GetStaticMethodID(env, class, "inward", "(J)J");

    for (int i = 0; i < 100; i++)
        sum = (*env)->CallStaticLongMethod(env, class, inward, sum);
    return sum;
}
