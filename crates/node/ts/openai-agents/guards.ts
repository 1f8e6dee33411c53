// Showing new mail to the caller's guardrails and filter, as they are shown a prompt.

import {
  type CallModelInputFilter,
  type CallModelInputFilterArgs,
  GuardrailExecutionError,
  type InputGuardrail,
  type InputGuardrailFunctionArgs,
  InputGuardrailTripwireTriggered,
} from "@openai/agents";
import { TrackedBlock } from "../core/tracked.js";
import type { Delivery } from "../index.js";
import { textOf, userItem } from "./items.js";

/** Throws, as the SDK does for a prompt, if the user's mail trips one of `guardrails`. */
export async function checkGuardrails(
  delivery: Delivery,
  guardrails: InputGuardrail[],
  args: Omit<InputGuardrailFunctionArgs, "input">,
): Promise<void> {
  const input = delivery.blocks.filter((it) => it.fromUser).map((it) => userItem(it.text));
  if (!input.length) return;
  for (const guardrail of guardrails) {
    const { name } = guardrail;
    const run = async () => guardrail.execute({ ...args, input });
    const output = await run().catch((error: Error) => {
      throw new GuardrailExecutionError(`the input guardrail ${name} failed: ${error}`, error);
    });
    if (output.tripwireTriggered) {
      const reason = `the input guardrail ${name} tripped`;
      delivery.refused(reason);
      const result = { guardrail: { type: "input" as const, name }, output };
      throw new InputGuardrailTripwireTriggered(`${reason} on the user's mail`, result);
    }
  }
}

/**
 * Reports what `filter` makes of the new mail. It gets the mail alone, since it has had the rest.
 * A block that it cuts short stays as it was. Returns false if it turned one away.
 */
export async function passesFilter(
  delivery: Delivery,
  filter: CallModelInputFilter,
  args: CallModelInputFilterArgs,
): Promise<boolean> {
  const mail = delivery.blocks.map((block) => new TrackedBlock(block));
  const input = mail.map((block) => userItem(block.marked));
  const filtered = await filter({ ...args, modelData: { ...args.modelData, input } });
  const texts = filtered.input.map(textOf);
  for (const block of mail) {
    const text = texts.findLast((it) => block.isIn(it));
    if (text === undefined) {
      delivery.refused("the agent's callModelInputFilter removed it from the request");
      return false;
    }
    const found = block.foundIn(text);
    if (found) delivery.rewritten(block.text, found);
  }
  return true;
}
