/* Starts threads of our own in the program's process. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread blocks all signals, because the program expects its own threads to get them. */
bool cg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
