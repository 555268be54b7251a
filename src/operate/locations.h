#include "schedule/locations.h"
