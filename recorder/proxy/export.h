/* Our libraries hide every symbol but those marked so. */
#pragma once

#define EXPORT __attribute__((visibility("default")))
