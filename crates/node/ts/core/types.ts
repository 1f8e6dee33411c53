/** The words that calls accept, and the plain values that they return. */

export type Kind = "peer" | "user" | "system";
export type BlockSite = "tool_result_appendix" | "pending_user" | "system_reminder";
export type Site = "auto" | BlockSite;
export type Format =
  | "openai-chat"
  | "openai-responses"
  | "anthropic"
  | "gemini"
  | "gemini-interactions"
  | "bedrock-converse"
  | "ai-sdk";
export type Fate =
  | "pending"
  | "in_flight"
  | "delivered"
  | "superseded"
  | "evicted"
  | "expired"
  | "returned"
  | "undeliverable"
  | "cancelled";
/** What a request ends with. */
export type At = "prompt" | "tools" | "no_result" | "answer";
/** Milliseconds, or text such as "30s". */
export type Duration = number | string;
/** A date, or milliseconds since 1970. Text such as "10m" is that long ago. */
export type Moment = Date | number | string;
/** A file's path, or a name and the content. */
export type Attachable =
  string | URL | Attachment | { readonly name: string; readonly content: Uint8Array | string };

/** A policy. A size is a number of bytes, or text such as "8 KiB". */
export interface Settings {
  maxMessages?: number | undefined;
  maxBytes?: number | string | undefined;
  boundaryBytes?: number | string | undefined;
  overflow?: "fair" | "reject" | "drop-oldest" | "block" | undefined;
  dedup?: "off" | "id" | "content" | undefined;
  site?: Site | undefined;
  leftover?: "hold" | "return" | "wake" | undefined;
  tag?: boolean | undefined;
  lease?: Duration | undefined;
  blockTimeout?: Duration | undefined;
  maxWakes?: number | undefined;
  history?: number | undefined;
  logBytes?: number | string | undefined;
  forgetAfter?: Duration | undefined;
  attachmentBytes?: number | string | undefined;
  maxHops?: number | undefined;
  wakeIdle?: "off" | "direct" | "all" | undefined;
  userMail?: "block" | "bare" | undefined;
  lookAlikes?: "keep" | "remove" | undefined;
}

export interface CallOptions {
  /** Makes the call reject at once with the signal's reason. No mail is lost by that. */
  signal?: AbortSignal | undefined;
}

export interface WaitOptions extends CallOptions {
  /** There is no limit by default. */
  timeout?: Duration | undefined;
}

/** All of a message but its text. */
export interface MessageFields {
  /** By default, the word for its kind. */
  sender?: string | undefined;
  /** "peer" by default. */
  kind?: Kind | undefined;
  /** A resend with the same id is a duplicate. */
  id?: string | number | undefined;
  /** The message supersedes its sender's pending one with the same key. */
  key?: string | number | undefined;
  urgent?: boolean | undefined;
  /** It expires if it is still pending after this long. */
  ttl?: Duration | undefined;
  /** Tells the model to answer. */
  question?: boolean | undefined;
  /** With one, the text may be empty. */
  attachments?: readonly Attachable[] | undefined;
}

/** Which messages of a log are wanted. `since` and `until` are about when they were sent. */
export interface LogFilter {
  sender?: string | readonly string[] | undefined;
  since?: Moment | undefined;
  until?: Moment | undefined;
  last?: number | undefined;
}

/** The answer to a send that was not refused. */
export interface Sent {
  /** The message's number in its mailbox. */
  readonly seq: number;
  /** Whether the mailbox already has or had this message. */
  readonly duplicate: boolean;
  /** One more than the highest count among the mail that the sender has read since its user spoke. */
  readonly hops: number;
  /** Whether that is past `maxHops`. The message is delivered all the same. */
  readonly looksLikeLoop: boolean;
}

/** The answer to a cancel or an edit. */
export interface Amended {
  /** False if a boundary took the message first. */
  readonly done: boolean;
  /** The message's fate after the call. */
  readonly fate: Fate;
  /** Whether the message had come back from a request that a model may have read. */
  readonly mayHaveBeenRead: boolean;
}

/** A text of up to 16 MiB, or a PNG, JPEG, GIF or WebP image of up to 3.75 MiB. */
export interface Attachment {
  /** The name that its sender gave it. It is any text, so do not use it as a path. */
  readonly name: string;
  readonly mediaType: string;
  readonly isImage: boolean;
  /** In bytes. */
  readonly size: number;
  /** Its bytes as they were sent. A listing of mail leaves them out: `Mailbox.show` has them. */
  readonly content?: Uint8Array;
  /** Its content as the model reads it. An image has none, and a listing leaves it out. */
  readonly text?: string;
}

/** One piece of mail. `Mailbox.send` takes it whole, to pass it on. */
export interface Message {
  readonly text: string;
  readonly sender: string;
  readonly kind: Kind;
  readonly id?: string;
  readonly key?: string;
  readonly urgent: boolean;
  /** In milliseconds. */
  readonly ttl?: number;
  readonly question: boolean;
  /** The message that this one answers: its mailbox, its number there, and the start of its text. */
  readonly answers?: { readonly agent: string; readonly seq: number; readonly text: string };
  readonly attachments: readonly Attachment[];
}

/** A message with the number and the time that its mailbox gave it. */
export interface Entry extends Pick<Message, "sender" | "kind" | "text" | "attachments"> {
  readonly seq: number;
  /** When it was sent, as `Date.now()` gives it. */
  readonly at?: number;
  readonly hops: number;
  /** All that was sent. */
  readonly message: Message;
}

/** One message, as its mailbox remembers it. Times are as `Date.now()` gives them. */
export interface Logged extends Pick<Message, "sender" | "kind" | "question" | "attachments"> {
  /** The mailbox's name. */
  readonly agent: string;
  readonly seq: number;
  /** Absent if it was cancelled, or is no longer among the `logBytes` that are kept. */
  readonly text?: string;
  /** All that was sent, for as long as its text is kept. */
  readonly message?: Message;
  readonly fate: Fate;
  /** When it was sent. */
  readonly at?: number;
  /** When it was delivered. */
  readonly readAt?: number;
  /** When its fate became final. */
  readonly finishedAt?: number;
  readonly hops: number;
  /** Whether its text was changed after it was sent. */
  readonly edited: boolean;
}

/** One change of a message's fate. It holds no text: `Mailbox.message` has that. */
export interface MailEvent {
  /** Pass it as `since` to go on after this event. */
  readonly position: string;
  /** The mailbox's name. */
  readonly agent: string;
  readonly seq: number;
  readonly fate: Fate;
  readonly sender: string;
  readonly kind: Kind;
  /** As `Date.now()` gives it. */
  readonly at: number;
  /** Whether this is an edit of its text, after which it is still pending. */
  readonly edited: boolean;
  /** Whether events before this one were dropped from the log before they were read. */
  readonly afterGap: boolean;
}

/** An attached image that a block's text names. */
export interface Image {
  /** The message that it came with. */
  readonly seq: number;
  /** Its place among that message's attachments, from 0. */
  readonly index: number;
  readonly name: string;
  readonly mediaType: string;
  readonly content: Uint8Array;
  /** The line to put before it, as a text part of its own. It says whose the image is. */
  readonly label: string;
  /** Such as "data:image/png;base64,...". */
  readonly dataUrl: string;
}

/** The rendered mail for one site. */
export interface Block {
  /** Where in the next request it belongs. */
  readonly site: BlockSite;
  /** What the model reads. */
  readonly text: string;
  /** Whether it holds mail from the user, which a runtime's input guards should see. */
  readonly fromUser: boolean;
  /** Set for the user's bare words, which belong in the user's role and nowhere else. */
  readonly bare?: boolean;
  /** Put them in the request if it can hold images. */
  readonly images: readonly Image[];
}

/** A message that the model's provider would not accept. */
export interface Undeliverable {
  readonly seq: number;
  readonly message: Message;
  /** What the provider said. */
  readonly reason: string;
}

/** A mailbox at one moment. `queued` is the sum of `pending`, `inFlight` and the final fates. */
export interface Status extends Readonly<Record<Exclude<Fate, "in_flight">, number>> {
  readonly inFlight: number;
  /** What pending mail and mail in flight count toward `maxBytes`. */
  readonly bytes: number;
  readonly queued: number;
  readonly duplicates: number;
  readonly refused: number;
  readonly wakes: number;
  /** Under `lookAlikes: "remove"`: how many were removed from tool output. */
  readonly lookAlikesRemoved: number;
  readonly closed: boolean;
  /** The settings in force, as `Mailbox` takes them. */
  readonly policy: Settings;
}

/** What `Mailboxes.prune` found, as the names of mailboxes. */
export interface Pruned {
  /** Those that were removed, or in a dry run would be. */
  readonly removed: string[];
  /** Those that could not be read, and were left. */
  readonly damaged: string[];
}
