/*
 * The order in which other CPUs see loads and stores. x86-64 keeps each kind in order, so there
 * only the compiler is held back. BPF has no acquire, release or fence before Linux 6.15, so arm64
 * uses the atomic operations that return a value, which are both an acquire and a release.
 *
 *   LOAD_IN_ORDER    comes after earlier loads, and before later ones
 *   STORE_IN_ORDER   comes after earlier stores, and before later ones
 *   AFTER_LOADING    the pointer, such that what is read through it comes after the value's load;
 *                    for hot paths, since it writes to no cache line
 */
#pragma once

#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))

#ifdef __TARGET_ARCH_arm64

#define LOAD_IN_ORDER(place) __sync_fetch_and_or(&(place), 0)
#define STORE_IN_ORDER(place, value) ((void)__sync_lock_test_and_set(&(place), value))
#define AFTER_LOADING(value, pointer)                     \
    ({                                                    \
        __u64 zero_ = (__u64)(value);                     \
        asm volatile("%0 &= 0" : "+r"(zero_));            \
        (__typeof__(pointer))((char *)(pointer) + zero_); \
    })

#else

#define LOAD_IN_ORDER(place)                          \
    ({                                                \
        barrier();                                    \
        __typeof__(place) loaded_ = READ_ONCE(place); \
        barrier();                                    \
        loaded_;                                      \
    })
#define STORE_IN_ORDER(place, value) \
    ({                               \
        barrier();                   \
        (place) = (value);           \
        barrier();                   \
    })
#define AFTER_LOADING(value, pointer) (pointer)

#endif
