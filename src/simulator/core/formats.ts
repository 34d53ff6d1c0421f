/** Parameters that many endpoints share, with Proxmox's complaints about them. */
import { isIP } from "node:net";
import { fail } from "./errors.ts";
import { integer, type Param, text } from "./params.ts";
import { parseSize, splitList } from "./text.ts";

type Test = RegExp | ((value: string) => boolean);

/** A text that must pass `test`. `%s` in the complaint stands for the value. */
export function checked(test: Test, complaint: string): Param<string> {
  const passes = test instanceof RegExp ? (value: string) => test.test(value.replace(/\n$/, "")) : test;
  return text({ format: (value) => void (passes(value) || fail(complaint.replace("%s", () => value))) });
}

const looksLike = (test: Test, what: string): Param<string> =>
  checked(test, `value does not look like a valid ${what}`);

/** A `*-list` of `item`, separated by commas, semicolons or spaces. The handler splits it with `splitList`. */
export function listOf(item: Param = text()): Param<string> {
  return text({
    list: true,
    format: (value, path, pve) => {
      for (const part of splitList(value)) item.format?.(part, path, pve);
    },
  });
}

/** Like `param`, but the empty text passes. */
export function orEmpty(param: Param<string>): Param<string> {
  return { ...param, format: (value, path, pve) => void (value && param.format?.(value, path, pve)) };
}

/** The ID of a storage, or of something named by the same rule. */
export function sectionId(kind: string): Param<string> {
  return text({
    format: (value) => {
      if (value.length < 2) fail(`${kind} ID '${value}' cannot be shorter than 2 characters`);
      if (!/^[a-z][a-z0-9\-_.]*[a-z0-9]$/i.test(value)) fail(`${kind} ID '${value}' contains illegal characters`);
    },
  });
}

const LABEL = "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?";
const DNS_NAME = new RegExp(`^(${LABEL}\\.)*${LABEL}$`);

/** 4, 6, or 0 for no address. Unlike Node, Proxmox takes none with a zone. */
const familyOf = (value: string): number => (value.includes("%") ? 0 : isIP(value));

function isCidr(value: string, family: 4 | 6): boolean {
  const [, host = "", bits] = /^(.*)\/(\d+)$/.exec(value) ?? [];
  return familyOf(host) === family && Number(bits) > 7 && Number(bits) <= (family === 4 ? 32 : 128);
}

export const vmid = integer(undefined, undefined, { format: looksLike(/^[1-9]\d{2,8}$/, "VM ID").format });
export const nodeName = looksLike(new RegExp(`^${LABEL}$`), "node name");
export const storageId = sectionId("storage");
export const configId = checked(/^[a-z][a-z0-9_-]+$/i, "invalid configuration ID '%s'");
export const digest = text({ maxLength: 64 });
export const dnsName = looksLike(DNS_NAME, "DNS name");
export const ip = looksLike((value) => familyOf(value) > 0, "IP address");
export const ipv4 = looksLike((value) => familyOf(value) === 4, "IPv4 address");
export const ipv6 = looksLike((value) => familyOf(value) === 6, "IPv6 address");
export const address = looksLike((value) => familyOf(value) > 0 || DNS_NAME.test(value), "address: %s");
export const cidr = looksLike((value) => isCidr(value, 4) || isCidr(value, 6), "CIDR network");
export const cidrv4 = looksLike((value) => isCidr(value, 4), "IPv4 CIDR network");
export const cidrv6 = looksLike((value) => isCidr(value, 6), "IPv6 CIDR network");
export const ipv4Config = looksLike(
  (value) => /^(dhcp|manual)$/.test(value) || isCidr(value, 4),
  "ipv4 network configuration",
);
export const ipv6Config = looksLike(
  (value) => /^(auto|dhcp|manual)$/.test(value) || isCidr(value, 6),
  "ipv6 network configuration",
);
export const macAddress = looksLike(/^[a-f0-9][02468ace](:[a-f0-9]{2}){5}$/i, "unicast MAC address");
export const email = looksLike(/^[\w+\-~]+(\.[\w+\-~]+)*@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*$/, "email address");
export const diskSize = looksLike((value) => parseSize(value) !== undefined, "disk size: %s");
export const interfaceName = checked(/^[a-z][a-z0-9_]{1,20}([:.]\d+)?$/i, "invalid network interface name '%s'");
export const bridgeId = checked(/^[-_.\w]+$/, "invalid bridge ID '%s'");
export const volumeId = checked(/^[a-z][a-z0-9\-_.]*[a-z0-9]:.+$/i, "unable to parse volume ID '%s'");
export const urlEncoded = checked(/^[-%a-zA-Z0-9_.!~*'()]*$/, "invalid urlencoded string: %s");
export const tagList = listOf(checked(/^[a-z0-9_][a-z0-9_\-+.]*$/i, "invalid characters in tag"));
export const startupOrder = checked(
  (value) =>
    value !== "" && value !== "0" && value.split(",").every((part) => /^(\s*|((order|up|down)=)?\d+)$/.test(part)),
  "unable to parse startup options",
);
export const poolId = text({
  format: (value) => {
    if (value.split("/").length > 3) fail(`pool name '${value}' nested too deeply (max levels = 3)`);
    if (!/^[\w.-]+(\/[\w.-]+){0,2}$/.test(value)) fail(`pool name '${value}' contains invalid characters`);
  },
});
export const storagePairs = listOf(
  checked(/^(1|([a-z][\w.-]*:)?[a-z][\w.-]*)$/i, "'%s' is not a valid storage ID or pair of them"),
);
