// One process for all, since importing LangChain takes longer than the tests.

import "./agent.mjs";
import "./both.mjs";
import "./graph.mjs";
