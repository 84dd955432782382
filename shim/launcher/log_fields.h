/*
 * Reads the fields of a log record that json-c has parsed. Logs come from other versions and through other tools, so a
 * field that is missing or has the wrong type reads as NULL, false or 0. json-c would convert it, or abort.
 */
#pragma once

#include "libguard/report/details.h"

#include <json_object.h>

/* An empty string reads as NULL too. */
const char *cg_log_string(const json_object *object, const char *key);
bool cg_log_flag(const json_object *object, const char *key);
/* Reads a whole number, or one in a string, as addresses are. A negative number wraps around. */
uint64_t cg_log_number(const json_object *object, const char *key);
/* Returns the length of an array, and stores the array in `*array`. */
size_t cg_log_array(const json_object *object, const char *key, json_object **array);

/* Reads a "finding" record; it is the reverse of cg_details_json. The details get their own copies of the strings. */
void cg_details_from_json(struct cg_details *details, const json_object *finding);
