import { createPrivateKey, X509Certificate } from "node:crypto";
import { defineObject, legacyId, textOf, type Write } from "../../objects/index.ts";
import { apiPath, type Params } from "../../pve/api.ts";
import { type Codec, flag, integer, type StateOf, text } from "../../schema/attributes.ts";
import { textIfKnown } from "../../schema/values.ts";
import { secretAt, withTwin } from "../../schema/write-only.ts";
import { nodeName, ofNode } from "../node/fields.ts";
import {
  alreadyInstalled,
  facts,
  fingerprint,
  installedOn,
  told,
  uninstall,
  validFrom,
  validUntil,
} from "./installed.ts";

/** The PEM blocks of a text, without what editors, heredocs and OpenSSL put around them. */
function blocksOf(pem: string): string[] {
  const found = pem.match(/-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----/gs) ?? [];
  return found.map((block) => `${block.replace(/\s*\n\s*/g, "\n")}\n`);
}

const tidy = (pem: string): string => blocksOf(pem).join("");
const certificatesIn = (pem: string): string[] => blocksOf(pem).filter((block) => block.includes("CERTIFICATE-----"));
const keyIn = (pem: string): string => blocksOf(pem).find((block) => block.includes("PRIVATE KEY-----")) ?? "";
const sameLeaf = (a: string, b: string): boolean =>
  certificatesIn(a)[0]?.replace(/\s/g, "") === certificatesIn(b)[0]?.replace(/\s/g, "");

const pemCodec: Codec<string> = { encode: tidy, decode: (stored) => stored, normalize: tidy };

function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

const certificateOf = (pem: string) => attempt(() => new X509Certificate(certificatesIn(pem)[0] ?? ""));
const keyOf = (pem: string) => attempt(() => createPrivateKey(keyIn(pem)));

function checkCertificates(pem: string): string | undefined {
  const blocks = certificatesIn(pem);
  return blocks.length > 0 && blocks.every(certificateOf) ? undefined : "It must hold certificates in PEM form.";
}

const attributes = {
  id: legacyId,
  node_name: nodeName,
  certificate: text("The certificate in PEM form. Its chain may follow it.", {
    api: "pem",
    required: true,
    // The server tells only the first certificate of the file.
    codec: { ...pemCodec, accepts: sameLeaf },
    check: checkCertificates,
  }),
  certificate_chain: text("The intermediate certificates, in PEM form.", {
    default: "",
    codec: pemCodec,
    check: (pem) => (pem.trim() === "" ? undefined : checkCertificates(pem)),
  }),
  ...withTwin(
    "private_key",
    text("The certificate's key, in PEM form.", {
      required: true,
      sensitive: true,
      codec: pemCodec,
      check: (pem) => (keyOf(pem) ? undefined : "It must be a private key in PEM form, without a passphrase."),
    }),
  ),
  overwrite: flag("Whether creating it may replace a certificate that the node has.", { api: false, default: false }),
  ...facts,
  ssl_fingerprint: fingerprint,
  start_date: validFrom,
  expiration_date: validUntil,
  file_name: text("The file's name on the node.", { ...told, api: "filename" }),
  public_key_size: integer("The key's size in bits.", { ...told, api: "public-key-bits" }),
  public_key_type: text("The key's type.", {
    ...told,
    api: "public-key-type",
    codec: { encode: (type) => type, decode: (type) => /rsa|dsa/.exec(type)?.[0] ?? type },
  }),
};

async function upload(_: Params, { kind, api, state }: Write<StateOf<typeof attributes>>): Promise<undefined> {
  const { node_name: node, certificate, certificate_chain: chain } = state;
  const key = state.private_key ?? state.private_key_wo ?? "";
  const before = await installedOn(api, node);
  if (kind === "create" && before && !state.overwrite && !sameLeaf(certificate, textOf(before.pem))) {
    throw alreadyInstalled(node, before, "overwrite");
  }
  const certificates = certificatesIn(`${certificate}\n${chain ?? ""}`).join("");
  // The restart may cut off the answer. Where the certificate is new, finding it there proves the write.
  const happened = async (): Promise<boolean> =>
    !sameLeaf(certificate, textOf(before?.pem)) && sameLeaf(certificate, textOf((await installedOn(api, node))?.pem));
  const params = { certificates, key: keyIn(key), force: before !== undefined, restart: true };
  await api.write("POST", apiPath`/nodes/${node}/certificates/custom`, params, { happened });
}

export const customCertificate = defineObject({
  ...ofNode("certificate"),
  noun: "certificate of node",
  description:
    "A certificate of your own for a node's web interface and API. Each change restarts the node's proxy, and destroying it brings back the node's own certificate.",
  legacy: true,
  collection: "/nodes/{node_name}/certificates/custom",
  path: "/nodes/{node_name}/certificates/custom",
  // The server does not give the key back.
  adopt: false,
  adopts: true,
  unreadable: ["certificate_chain"],
  attributes,
  validate(config, report) {
    const certificate = certificateOf(textIfKnown(config, "certificate") ?? "");
    const key = keyOf(textIfKnown(secretAt(config, "private_key")) ?? "");
    if (!certificate || !key || certificate.checkPrivateKey(key)) return;
    const detail = "It is not the key of the first certificate in certificate. Give the matching key.";
    const name = config.private_key ? "private_key" : "private_key_wo";
    report.error(`Invalid ${name}`, detail, [name]);
  },
  fetch: ({ node_name }, api) => installedOn(api, node_name),
  send: { create: upload, update: upload, delete: (_, { api, state }) => uninstall(api, state.node_name) },
});
