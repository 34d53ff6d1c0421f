import { asOutputs, defineObject, listDataSource, needs } from "../../objects/index.ts";
import { field, integer, text, textSet, types } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { isList, type Values } from "../../schema/values.ts";
import { withTwin } from "../../schema/write-only.ts";
import { checkUrl, commonAttributes, NOTIFICATIONS_SINCE, oneLine, targetAttributes, targetOf } from "./entity.ts";

const mail = {
  ...targetAttributes,
  mailto: textSet("The recipients' mail addresses."),
  mailto_users: textSet("Proxmox users, as `root@pam`, to whose addresses it sends.", {
    api: "mailto-user",
    refersTo: ["{user}"],
  }),
  author: text("The sender's name. By default it is `Proxmox VE`.", oneLine),
};

const repeated = ["mailto", "mailto-user"];

function needsRecipient({ mailto = null, mailto_users = null }: Values, report: Reporter): void {
  if (![mailto, mailto_users].every((each) => each === null || (isList(each) && each.length === 0))) return;
  report.error("The target has no recipient", "Set mailto, mailto_users or both.", ["mailto"]);
}

/** Secrets often come from files, and so with a line break, which the server cannot store. */
const secret = {
  sensitive: true,
  codec: { encode: (value: string) => value.replace(/[\r\n]+$/, ""), decode: (stored: string) => stored },
} as const;

export const sendmail = defineObject({
  ...targetOf("sendmail"),
  noun: "sendmail target",
  description: "A notification target that mails through the nodes' own mail service.",
  importExample: "mail-to-root",
  repeated,
  attributes: {
    ...mail,
    from_address: text("The sender's address. By default it is the datacenter's.", { ...oneLine, api: "from-address" }),
  },
  validate: needsRecipient,
});

export const smtp = defineObject({
  ...targetOf("smtp"),
  noun: "SMTP target",
  description: "A notification target that mails through an SMTP relay.",
  importExample: "relay",
  repeated,
  attributes: {
    ...mail,
    from_address: text("The sender's address.", { ...oneLine, api: "from-address", required: true }),
    server: text("The relay's host name or address.", { ...oneLine, required: true }),
    port: integer("Its port. By default it is 465, 587 or 25, as the mode suggests.", { min: 1, max: 65535 }),
    mode: text("How the connection is encrypted.", { default: "tls", oneOf: ["tls", "starttls", "insecure"] }),
    username: text("The user that logs in.", oneLine),
    ...withTwin("password", text("That user's password.", { ...secret }), { versionOptional: true }),
  },
  validate(config, report) {
    needsRecipient(config, report);
    needs({ password: "username", password_wo: "username" })(config, report);
  },
});

export const gotify = defineObject({
  ...targetOf("gotify"),
  noun: "Gotify target",
  description: "A notification target that posts to a Gotify server.",
  importExample: "phones",
  attributes: {
    ...targetAttributes,
    server: text("The server's URL.", { required: true, codec: trimmedCodec, check: checkUrl }),
    ...withTwin("token", text("The application's token.", { ...secret, required: true }), {
      versionOptional: true,
    }),
  },
});

const listed = {
  ...asOutputs(commonAttributes, ["name", "comment", "enabled"]),
  type: text("`sendmail`, `smtp`, `gotify` or `webhook`.", { output: true }),
  origin: text("`user-created`, `builtin` or `modified-builtin`.", { output: true }),
};

export const targetsDataSource = listDataSource({
  description: "Lists the notification targets of all types.",
  since: NOTIFICATIONS_SINCE,
  path: "/cluster/notifications/targets",
  item: { attributes: listed },
  sortBy: "name",
  attributes: { targets: field(types.list(types.object(listed)), "The targets, sorted by name.", { output: true }) },
  result: (targets) => ({ targets }),
});
