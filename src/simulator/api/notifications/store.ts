/** `notifications.cfg`, in which targets and matchers share one set of names. Nothing is ever sent. */
import { isDeepStrictEqual } from "node:util";
import { ApiError, fail } from "../../core/errors.ts";
import { type Section, SectionFile } from "../../core/section-file.ts";
import { type Cluster, slice } from "../../model/cluster.ts";

const BUILT_IN = new Map<string, Section>([
  [
    "mail-to-root",
    { type: "sendmail", comment: "Send mails to root@pam's email address", "mailto-user": ["root@pam"] },
  ],
  [
    "default-matcher",
    { type: "matcher", comment: "Route all notifications to mail-to-root", mode: "all", target: ["mail-to-root"] },
  ],
]);

const files = slice(() => new SectionFile());

/** Secrets included. A built-in entry that was deleted is back as it was. */
export function notifications(cluster: Cluster): SectionFile {
  const file = files(cluster);
  for (const [name, section] of BUILT_IN) if (!file.has(name)) file.set(name, section);
  return file;
}

export function originOf(name: string, section: Section): string {
  if (!BUILT_IN.has(name)) return "user-created";
  return isDeepStrictEqual(BUILT_IN.get(name), section) ? "builtin" : "modified-builtin";
}

/** This part of the API has statuses of its own. */
export function refuse(status: 400 | 404, message: string): never {
  throw new ApiError(status, `${message}\n`);
}

export const listIn = (value: Section[string] | undefined): string[] => (Array.isArray(value) ? value : []);

export function pairOf(entry: string): { name: string; value: string | undefined } {
  const option = (key: string): string | undefined => new RegExp(`(?:^|,)${key}=([^,]*)`).exec(entry)?.[1];
  return { name: option("name") ?? fail("missing field `name`"), value: option("value") };
}

const trimmedList = (list: string): string => list.replace(/\s*,\s*/g, ",").trim();

function checkedMatcher(file: SectionFile, matcher: Section): Section {
  for (const target of listIn(matcher.target)) {
    if ((file.get(target)?.type ?? "matcher") === "matcher") refuse(404, `endpoint '${target}' does not exist`);
  }
  const fields = listIn(matcher["match-field"]).map((rule) => {
    if (!/^(exact|regex):\w[\w.-]*=.*$/.test(rule)) fail(`invalid match-field statement: ${rule}`);
    return rule.startsWith("exact:") ? rule.replace(/=(.*)/, (_, list: string) => `=${trimmedList(list)}`) : rule;
  });
  const severities = listIn(matcher["match-severity"]).map(trimmedList);
  for (const severity of severities.flatMap((each) => each.split(","))) {
    if (!/^(info|notice|warning|error|unknown)$/.test(severity)) fail(`invalid severity ${severity}`);
  }
  return {
    ...matcher,
    ...(fields.length > 0 && { "match-field": fields }),
    ...(severities.length > 0 && { "match-severity": severities }),
  };
}

/** A secret that is named without a value keeps the one that it had. */
function checkedWebhook(webhook: Section, before: Section | undefined): Section {
  for (const { name, value } of listIn(webhook.header).map(pairOf)) {
    if (!value) refuse(400, `header '${name}' has empty value`);
    if (!/^[A-Za-z\d+/]+=*$/.test(value)) refuse(400, `header '${name}' does not have valid base64 encoded data`);
  }
  const secret = listIn(webhook.secret).map((entry) => {
    const { name, value } = pairOf(entry);
    const kept = listIn(before?.secret).find((old) => pairOf(old).name === name);
    return value ? entry : (kept ?? refuse(400, `secret '${name}' not known`));
  });
  return secret.length > 0 ? { ...webhook, secret } : webhook;
}

export function save(file: SectionFile, name: string, section: Section): void {
  const { type } = section;
  const failure = `could not save ${type === "matcher" ? "matcher" : "endpoint"} '${name}'`;
  if ((type === "sendmail" || type === "smtp") && !section.mailto && !section["mailto-user"]) {
    refuse(400, "must at least provide one recipient, either in mailto or in mailto-user");
  }
  if (name.length > 32) fail(`${failure}: value may only be 32 characters long`);
  if (/[\n\r]/.test(Object.values(section).join())) fail(`${failure}: detected unexpected control character`);
  if (type === "matcher") file.set(name, checkedMatcher(file, section));
  else file.set(name, type === "webhook" ? checkedWebhook(section, file.get(name)) : section);
}
