/** The `cpu` key, and the list of its models. */

import { badParams, fail } from "../../core/errors.ts";
import { checked } from "../../core/formats.ts";
import { flag, integer, oneOf, only, text } from "../../core/params.ts";
import { type Options, properties } from "../../core/properties.ts";
import { anyUser, get, type Route } from "../../core/route.ts";
import { sortedEntries, splitList, truthy } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import { builtInCpuModels, customCpuModels } from "../../model/cpu-models.ts";
import type { Job } from "../../model/tasks.ts";

const FLAGS =
  "nested-virt md-clear pcid spec-ctrl ssbd ibpb virt-ssbd amd-ssbd amd-no-ssb pdpe1gb hv-tlbflush hv-evmcs aes";

export const customName = (cputype: string | undefined): string | undefined => /^custom-(.*)$/.exec(cputype ?? "")?.[1];

function verify({ cputype, flags, "reported-model": reported }: Options, pve: number): void {
  if (cputype === undefined) fail("CPU is missing cputype");
  if (!customName(cputype) && !builtInCpuModels().has(cputype) && !builtInCpuModels("aarch64").has(cputype))
    fail(`Built-in cputype '${cputype}' is not defined (missing 'custom-' prefix?)`);
  const known = FLAGS.split(" ").slice(pve === 9 ? 0 : 1);
  if (flags?.split(";").some((each) => !known.includes(each.slice(1))))
    fail(`VM-specific CPU flags must be a subset of: ${known.join(", ")}`);
  if (reported !== undefined) fail("Property 'reported-model' not allowed in VM-specific CPU config.");
}

export const cpu = properties(
  {
    cputype: text(),
    "reported-model": text(),
    hidden: flag,
    "hv-vendor-id": text({ pattern: /[a-zA-Z0-9]{1,12}/ }),
    flags: text({ pattern: /[+-][\w.-]+(;[+-][\w.-]+)*/ }),
    "guest-phys-bits": only(9, integer(32, 64)),
    "phys-bits": checked(
      (value) => value === "host" || (/^\d\d?$/.test(value) && Number(value) >= 8 && Number(value) <= 64),
      "value must be an integer between 8 and 64 or 'host'",
    ),
    level: only(9, integer(0, 4_294_967_295)),
  },
  { defaultKey: "cputype", verify },
);

/** The part of the format's check that needs the cluster. */
export function assertCpuDefined({ cluster }: Job, value: string | undefined): void {
  const name = customName(cpu.parse(value).cputype);
  if (name !== undefined && !customCpuModels(cluster).has(name))
    badParams({ cpu: `invalid format - Custom cputype '${name}' not found\n` });
}

export function assertCpuRunnable({ cpu: value, arch = "x86_64", bios }: Readonly<Settings>): void {
  const { cputype = "max" } = cpu.parse(value);
  if (bios === "ovmf" && /^(486|pentium[23]?|coreduo|athlon|kvm32|qemu32)$/.test(cputype))
    fail("OVMF (UEFI) BIOS is not supported on 32-bit CPU types");
  if (!customName(cputype) && !builtInCpuModels(arch).has(cputype))
    fail(`CPU model '${cputype}' does not exist for configured vCPU architecture '${arch}'`);
}

/** QEMU's `-cpu` argument, short of the flags that Proxmox adds for Windows. */
export function runningCpu({ cpu: value, kvm = "1" }: Readonly<Settings>): string {
  const { cputype = truthy(kvm) ? "kvm64" : "qemu64", flags: own, hidden } = cpu.parse(value);
  const { vendor = "default", flags: implied } = builtInCpuModels().get(cputype) ?? {};
  const model = implied ? "qemu64" : customName(cputype) ? "kvm64" : cputype;
  const flags = [
    model === "kvm64" ? ["+lahf_lm", "+sep"] : [],
    truthy(kvm) ? ["+kvm_pv_eoi", "+kvm_pv_unhalt"] : [],
    implied?.map((name) => `+${name}`) ?? [],
    splitList(own),
    truthy(kvm) && model !== "host" ? ["enforce"] : [],
    truthy(hidden) ? ["kvm=off"] : [],
    vendor === "default" ? [] : [`vendor=${vendor}`],
  ].flat();
  const byName = Object.fromEntries(flags.map((each) => [each.replace(/^[+-]|=.*/, ""), each]));
  return [model, ...sortedEntries(byName).map(([, each]) => each)].join(",");
}

export const cpuRoutes: readonly Route[] = [
  get(
    "/nodes/{node}/capabilities/qemu/cpu",
    { allow: anyUser, local: true, params: { arch: only(9, oneOf("x86_64 aarch64")) } },
    ({ cluster, caller }, { arch }) => [
      ...[...builtInCpuModels(arch)].map(([name, { vendor, flags }]) => ({
        name,
        vendor,
        custom: 0,
        abstract: flags && cluster.pve === 9 ? 1 : undefined,
      })),
      ...[...(arch === "aarch64" ? [] : customCpuModels(cluster))]
        .filter(
          (name) =>
            caller.can("/nodes", "Sys.Audit") ||
            caller.canAny(`/mapping/cpu/${name}`, "Mapping.Audit", "Mapping.Use", "Mapping.Modify"),
        )
        .map((name) => ({ name: `custom-${name}`, vendor: "default", custom: 1 })),
    ],
  ),
];
