/** Finding the HTTP status in what a model's client threw, however a framework has wrapped it. */

import { toJson } from "./requests.js";

type Found = [status: number | undefined, text: string];
type Link = Record<string, unknown>;

/** As good as an outage: the request reached no model. */
const NO_CONNECTION = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];
/** These say nothing of an error that they cut short. */
const CUT_SHORT = ["AbortError", "TimeoutError"];

/** The status, if there is one, and the text of `error`, or of each try that it stands for. */
export function statuses(error: unknown, seen = new Set<unknown>()): Found[] {
  for (let next = error; typeof next === "object" && next !== null && !seen.has(next); ) {
    seen.add(next);
    const link = next as Link;
    const status = statusOf(link);
    if (status !== undefined) return [[status, textOf(link)]];
    if (NO_CONNECTION.includes(link.code as string)) return [[503, ""]];
    if (CUT_SHORT.includes(link.name as string)) break;
    if (Array.isArray(link.errors) && link.errors.length > 0) {
      return link.errors.flatMap((member) => statuses(member, new Set(seen)));
    }
    next = link.cause ?? link.error;
  }
  return [[undefined, ""]];
}

function statusOf(error: Link): number | undefined {
  const found = [
    error.statusCode,
    error.status,
    (error.response as Link | undefined)?.status,
    (error.$metadata as Link | undefined)?.httpStatusCode,
    error.code,
  ];
  return found.find((it): it is number => Number.isInteger(it) && /^[1-5]\d\d$/.test(`${it}`));
}

/** The response's body if the error has it, since its message may leave out the provider's code. */
function textOf({ responseBody, error, message }: Link): string {
  if (typeof responseBody === "string" && responseBody !== "") return responseBody;
  if (typeof error === "object" && error !== null && !(error instanceof Error)) {
    return toJson(error);
  }
  return typeof message === "string" ? message : "";
}
