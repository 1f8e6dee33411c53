import json
import os
from pathlib import Path

import offline
from drift_guard.hermes import split_mail

from drivers import Driver

offline.move_in()


class Hermes(Driver):
    """The session's id is the conversation. The plugin finds the store as the command does."""

    stores = ("sqlite",)
    has_sites = False
    needs_a_prompt = True
    keeps_all_mail = False

    def __post_init__(self):
        config = Path(self.store).with_name("drift-guard.toml")
        config.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in self.settings.items()))
        os.environ.update(DRIFT_GUARD_STORE=self.store, DRIFT_GUARD_CONFIG=str(config))
        offline.reload_plugins(
            plugins={"enabled": ["drift-guard"] if self.boxes else []},
            model={"supports_vision": self.vision},
        )
        offline.add_tool("lookup", self.lookup)
        self.histories = {}

    def run(self, conversation, prompt):
        agent = offline.new_agent(self.url, session_id=conversation)
        result = agent.run_conversation(
            prompt, conversation_history=self.histories.get(conversation)
        )
        self.histories[conversation] = result["messages"]
        if result.get("failed"):
            raise RuntimeError(result["error"])
        return result["final_response"]

    def split(self, conversation):
        return split_mail(self.histories[conversation], self.boxes[conversation])

    def close(self):
        os.environ.pop("DRIFT_GUARD_CONFIG", None)


DRIVERS = [Hermes]
