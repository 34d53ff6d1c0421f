import { AT_START, COMMON_KEYS, DRIVE, type KeyChange, type KeyFacts, LIVE } from "./key-facts.ts";

/** A running container takes a new one, and keeps what it has until its next start. */
function isAdded({ before, unknown }: KeyChange): boolean {
  return before === undefined && !unknown;
}

function bindMount({ after }: KeyChange): string | false {
  return Boolean(after?.file?.startsWith("/")) && "Use a volume on a storage instead of a bind mount";
}

function beyondNesting({ config, changesOnly }: KeyChange): string | false {
  const privileged = Object.keys(config).length > 0 && config.unprivileged !== "1";
  return (privileged || !changesOnly("nesting")) && "Keep to nesting, on an unprivileged container";
}

const PERMANENT = { ...AT_START, permanent: true } as const;

/** A `#` stands for the number of a slot. */
export const CONTAINER_KEYS = {
  ...COMMON_KEYS,
  arch: PERMANENT,
  cmode: AT_START,
  console: AT_START,
  cores: LIVE,
  debug: AT_START,
  "dev#": {
    live: isAdded,
    rootOnly: true,
    slots: 256,
    device: true,
    main: "path",
    needs: { oneOf: ["path"], words: "the device's path" },
  },
  entrypoint: { ...AT_START, freeText: true },
  env: { ...AT_START, freeText: true },
  features: { live: false, rootOnly: beyondNesting },
  hostname: { ...LIVE, identifies: true },
  memory: { ...LIVE, resetTo: "512" },
  "mp#": {
    ...DRIVE,
    live: isAdded,
    rootOnly: bindMount,
    slots: 256,
    needs: { oneOf: ["mp"], words: "the path to mount it on" },
  },
  nameserver: AT_START,
  "net#": { ...LIVE, slots: 32, device: true, identifies: true, kept: ["hwaddr", "bridge", "name"] },
  ostype: PERMANENT,
  rootfs: { ...DRIVE, live: false, rootOnly: bindMount, system: true, permanent: true, identifies: true },
  searchdomain: AT_START,
  swap: LIVE,
  timezone: AT_START,
  tty: AT_START,
  unprivileged: PERMANENT,
} as const satisfies Record<string, KeyFacts>;
