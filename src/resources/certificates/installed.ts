/** The one certificate that a node can have beside its own, whether it was uploaded or ordered. */

import type { Row } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { type Codec, text, textList } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { timestamp } from "../node/fields.ts";

/** An output that changes with the certificate. */
export const told = { output: true, volatile: true } as const;

const timeCodec: Codec<string> = {
  encode: (time) => String(Date.parse(time) / 1000),
  decode: (seconds) => timestamp(Number(seconds)),
};

export const facts = {
  issuer: text("Who issued it.", told),
  subject: text("Whom it was issued to.", told),
  subject_alternative_names: textList("The names and addresses that it covers.", {
    ...told,
    api: "san",
    serverDefault: [],
  }),
};
export const fingerprint = text("Its SHA-256 fingerprint.", { ...told, api: "fingerprint" });
export const validFrom = text("When it becomes valid, as RFC 3339.", { ...told, api: "notbefore", codec: timeCodec });
export const validUntil = text("When it expires, as RFC 3339.", { ...told, api: "notafter", codec: timeCodec });

export async function installedOn(api: Api, node: string): Promise<Row | undefined> {
  const all = await api.get<Row[]>(apiPath`/nodes/${node}/certificates/info`);
  return all.find(({ filename }) => filename === "pveproxy-ssl.pem");
}

/** `permission` is the attribute that allows overwriting it. */
export function alreadyInstalled(node: string, { subject }: Row, permission: string): Problem {
  return new Problem(
    `${node} already has a certificate, for ${subject}`,
    `Set ${permission} = true to replace it, or import it with the ID "${node}".`,
    [permission],
  );
}

/** The node goes back to the certificate that the cluster's own authority signed. */
export async function uninstall(api: Api, node: string): Promise<void> {
  const happened = async (): Promise<boolean> => !(await installedOn(api, node));
  await api.write("DELETE", apiPath`/nodes/${node}/certificates/custom`, { restart: true }, { happened });
}
