/**
 * The mailbox for running LLM agents.
 *
 * A message sent to a busy agent is held, then handed over at its next step boundary, inside the
 * request that it was about to send anyway. Each framework has a subpath of its own, such as
 * `drift-guard/ai-sdk`.
 */

export { appendBlock, type Batch, type Leftovers } from "./core/batch.js";
export { Delivery, type DeliveryOptions, type Ending } from "./core/delivery.js";
export { DriftGuardError, Refused, RegistryFull, StoreError, Unanswered } from "./core/errors.js";
export type { Events } from "./core/events.js";
export type { LogFollower } from "./core/follow.js";
export { Mailbox, type MailboxOptions, type RunClaim } from "./core/mailbox.js";
export { Mailboxes, type MailboxesOptions } from "./core/mailboxes.js";
export { defaultStore } from "./core/settings.js";
export type * from "./core/types.js";
