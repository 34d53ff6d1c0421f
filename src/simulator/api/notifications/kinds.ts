/** The parameters of notification targets and matchers. */
import { checked, configId } from "../../core/formats.ts";
import { arrayOf, flag, integer, oneOf, type Params, text } from "../../core/params.ts";

export interface Kind {
  readonly settings: Params;
  readonly required: readonly string[];
  /** Optional settings that `delete` does not know. */
  readonly lasting?: readonly string[];
}

const common = { comment: text(), disable: flag };
const mail = {
  ...common,
  author: text(),
  "from-address": text(),
  mailto: arrayOf(
    checked(/^[\w+\-~.]+(@[a-z\d-]+(\.[a-z\d-]+)*)?$/i, "value does not look like a valid email address or user name"),
  ),
  "mailto-user": arrayOf(checked(/^[^\s:/]+@[a-z][\w.-]+$/i, "value '%s' does not look like a valid user name")),
};

export const KINDS: Readonly<Record<string, Kind>> = {
  sendmail: { settings: mail, required: [] },
  smtp: {
    settings: {
      ...mail,
      server: text(),
      port: integer(),
      mode: oneOf("insecure starttls tls"),
      username: text(),
      password: text(),
    },
    required: ["server", "from-address"],
    lasting: ["mode"],
  },
  gotify: { settings: { ...common, server: text(), token: text() }, required: ["server", "token"] },
  webhook: {
    settings: {
      ...common,
      url: text(),
      method: oneOf("post put get"),
      body: text(),
      header: arrayOf(text()),
      secret: arrayOf(text()),
    },
    required: ["url", "method"],
  },
  matcher: {
    settings: {
      ...common,
      mode: oneOf("all any"),
      "invert-match": flag,
      "match-field": arrayOf(text()),
      "match-severity": arrayOf(text()),
      "match-calendar": arrayOf(text()),
      target: arrayOf(configId),
    },
    required: [],
  },
};
