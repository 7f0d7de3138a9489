// A growing text, for the JSON that the probe sends. Out of memory, it is marked failed and stops growing.
#pragma once
#include "probe.h"

typedef struct {
  char *bytes;
  size_t length, capacity;
  bool failed;
} Json;

void json_add(Json *json, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Like json_add, after a comma unless this is the first item of its list.
#define json_item(json, ...) (json_comma(json), json_add(json, __VA_ARGS__))
void json_comma(Json *json);
void json_string(Json *json, const char *text);
void json_code_point(Json *json, uint32_t code_point);
void json_hex(Json *json, const void *bytes, size_t count);
