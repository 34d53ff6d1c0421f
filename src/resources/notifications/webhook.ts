import { defineObject, optionsOf } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Codec, text, textMap } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { textsAt } from "../../schema/values.ts";
import { withTwin } from "../../schema/write-only.ts";
import { checkUrl, targetAttributes, targetOf } from "./entity.ts";

type Pairs = Readonly<Record<string, string>>;

const base64Codec: Codec<string> = {
  encode: (value) => Buffer.from(value).toString("base64"),
  decode: (stored) => Buffer.from(stored, "base64").toString(),
};

/** The server has a list of `name=…,value=<base64>`. Here each is one line, which `params` and `reshape` convert. */
const pairsCodec: Codec<Pairs> = {
  encode: (pairs) =>
    Object.entries(pairs)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => `name=${name},value=${base64Codec.encode(value)}`)
      .sort()
      .join("\n"),
  decode(lines) {
    const entries = lines.split("\n").map((line) => optionsOf(line));
    return Object.fromEntries(entries.map(({ name, value = "" }) => [name, base64Codec.decode(value)]));
  },
  normalize: (lines) => lines,
};

const pairs = {
  codec: pairsCodec,
  checkKey: matching(/^[\w.-]+$/, "made of letters, digits, dots, hyphens and underscores"),
  check(given: Pairs): string | undefined {
    const empty = Object.keys(given).find((name) => given[name] === "");
    return empty && `${empty} is empty. Give it a value, or leave it out.`;
  },
};

const LISTS = ["header", "secret"];

export const webhook = defineObject({
  ...targetOf("webhook"),
  noun: "webhook target",
  description:
    "A notification target that sends an HTTP request.\n\nThe URL, the headers and the body are Handlebars templates, with `{{ title }}`, `{{ message }}`, `{{ severity }}` and `{{ secrets.NAME }}`.",
  importExample: "chat",
  since: "8.3",
  unreadable: ["secrets"],
  attributes: {
    ...targetAttributes,
    url: text("Where the request goes.", { required: true, codec: trimmedCodec, check: checkUrl }),
    method: text("Its method.", { default: "post", oneOf: ["post", "put", "get"] }),
    headers: textMap("Its headers. Anyone who may audit notifications can read them.", { ...pairs, api: "header" }),
    body: text("Its body.", { codec: base64Codec }),
    ...withTwin(
      "secrets",
      textMap("Values for the templates that the server never shows.", {
        ...pairs,
        api: "secret",
        sensitive: true,
      }),
    ),
  },
  reshape: (row) => ({ ...row, header: textsAt(row, "header")?.join("\n") ?? null }),
  // The server tells the secrets' names, so one that comes or goes is drift. One that is not ours has an empty value.
  derive(row, { secrets, secrets_wo_version: writeOnly = null }) {
    if (writeOnly !== null) return {};
    const names = (textsAt(row, "secret") ?? []).map((entry) => optionsOf(entry).name ?? "");
    if (names.length === 0 && !secrets) return {};
    return { secrets: Object.fromEntries(names.map((name) => [name, secrets?.[name] ?? ""])) };
  },
  params: (params) =>
    Object.fromEntries(
      Object.entries(params).map(([key, value]) => [key, LISTS.includes(key) ? String(value).split("\n") : value]),
    ),
});
