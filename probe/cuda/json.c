#include "json.h"

#include <stdarg.h>
#include <stdio.h>

static bool reserve(Json *json, size_t more) {
  if (!json->failed && json->length + more >= json->capacity) {
    size_t capacity = 2 * (json->length + more) + 4096;
    char *bytes = realloc(json->bytes, capacity);
    if (bytes) json->bytes = bytes, json->capacity = capacity;
    else json->failed = true;
  }
  return !json->failed;
}

static void put(Json *json, char character) {
  if (reserve(json, 1)) json->bytes[json->length++] = character;
}

void json_add(Json *json, const char *format, ...) {
  enum { LONGEST = 512 };  // texts of any length go through json_string
  if (!reserve(json, LONGEST)) return;
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(json->bytes + json->length, LONGEST, format, arguments);
  va_end(arguments);
  if (length < 0 || length >= LONGEST) json->failed = true;
  else json->length += length;
}

void json_comma(Json *json) {
  if (json->length > 0 && !strchr("[{", json->bytes[json->length - 1])) put(json, ',');
}

void json_code_point(Json *json, uint32_t code_point) {
  if (code_point > 0xffff) {
    json_add(json, "\\u%04x\\u%04x", 0xd7c0 + (code_point >> 10), 0xdc00 + (code_point & 0x3ff));
  } else if (code_point < ' ' || code_point > '~' || code_point == '"' || code_point == '\\') {
    json_add(json, "\\u%04x", code_point);
  } else {
    put(json, code_point);
  }
}

void json_string(Json *json, const char *text) {
  put(json, '"');
  for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
    if (*byte < 0x80) json_code_point(json, *byte);
    else put(json, *byte);
  }
  put(json, '"');
}

void json_hex(Json *json, const void *bytes, size_t count) {
  put(json, '"');
  for (const unsigned char *byte = bytes; count > 0; byte++, count--) {
    put(json, "0123456789abcdef"[*byte >> 4]);
    put(json, "0123456789abcdef"[*byte & 15]);
  }
  put(json, '"');
}
