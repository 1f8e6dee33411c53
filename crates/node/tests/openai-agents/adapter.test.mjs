// One process for all of these, since the SDK is slow to import.

import "./guards.mjs";
import "./history.mjs";
import "./runs.mjs";
