// Written out in DER because loading and running an X.509 library took over half of the start-up time.
import { generateKeyPairSync, sign } from "node:crypto";

export interface Certificate {
  readonly key: string;
  readonly cert: string;
  readonly der: Buffer;
}

const MINUTE = 60_000;
const YEAR = 365 * 24 * 60 * MINUTE;

/** One ASN.1 element of less than 64 KiB. */
function element(tag: number, ...parts: Uint8Array[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts: Uint8Array[]): Buffer => element(0x30, ...parts);
const set = (part: Uint8Array): Buffer => element(0x31, part);
const explicit = (index: number, part: Uint8Array): Buffer => element(0xa0 + index, part);
const integer = (value: number): Buffer => element(0x02, Buffer.of(value));
const bitString = (bytes: Uint8Array): Buffer => element(0x03, Buffer.of(0), bytes);
const octetString = (bytes: Uint8Array): Buffer => element(0x04, bytes);
const oid = (hex: string): Buffer => element(0x06, Buffer.from(hex, "hex"));
const utf8String = (text: string): Buffer => element(0x0c, Buffer.from(text));
const dnsName = (name: string): Buffer => element(0x82, Buffer.from(name));
const generalizedTime = (time: number): Buffer =>
  element(0x18, Buffer.from(new Date(time).toISOString().replace(/[-:T]|\.\d+/g, "")));

const TRUE = element(0x01, Buffer.of(0xff));
const VERSION_3 = explicit(0, integer(2));
const ECDSA_WITH_SHA256 = sequence(oid("2a8648ce3d040302"));
const COMMON_NAME = oid("550403");
const BASIC_CONSTRAINTS = oid("551d13");
const SUBJECT_ALT_NAME = oid("551d11");

/** A self-signed certificate for one process. The engine trusts it because it reads it from our standard output. */
export function selfSigned(): Certificate {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const name = sequence(set(sequence(COMMON_NAME, utf8String("localhost"))));
  const validity = sequence(generalizedTime(Date.now() - MINUTE), generalizedTime(Date.now() + YEAR));
  const extensions = sequence(
    sequence(BASIC_CONSTRAINTS, TRUE, octetString(sequence(TRUE))),
    sequence(SUBJECT_ALT_NAME, octetString(sequence(dnsName("localhost")))),
  );
  const key = publicKey.export({ type: "spki", format: "der" });
  const body = sequence(VERSION_3, integer(1), ECDSA_WITH_SHA256, name, validity, name, key, explicit(3, extensions));
  const der = sequence(body, ECDSA_WITH_SHA256, bitString(sign("sha256", body, privateKey)));
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    cert: `-----BEGIN CERTIFICATE-----\n${der.toString("base64").replace(/.{1,64}/g, "$&\n")}-----END CERTIFICATE-----\n`,
    der,
  };
}
