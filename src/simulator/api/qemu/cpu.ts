/** The `cpu` key. */
import { fail } from "../../core/errors.ts";
import { checked } from "../../core/formats.ts";
import { flag, integer, only, text } from "../../core/params.ts";
import { type Options, properties } from "../../core/properties.ts";

const FAMILIES =
  "486 pentium pentium2 pentium3 coreduo core2duo athlon phenom kvm32 kvm64 qemu32 qemu64 max host " +
  "x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4 Conroe Penryn Nehalem Westmere SandyBridge IvyBridge Haswell " +
  "Broadwell Skylake-Client Skylake-Server Cascadelake-Server Cooperlake KnightsMill Icelake-Client Icelake-Server " +
  "SapphireRapids GraniteRapids SierraForest ClearwaterForest DiamondRapids Opteron_G[1-5] EPYC EPYC-Rome EPYC-Milan " +
  "EPYC-Genoa EPYC-Turin a64fx cortex-a\\d+ neoverse-[nv]\\d";
const MODEL = new RegExp(`^(${FAMILIES.replaceAll(" ", "|")})(-noTSX)?(-IBRS|-IBPB|-v\\d)?$`);
const FLAGS =
  "nested-virt md-clear pcid spec-ctrl ssbd ibpb virt-ssbd amd-ssbd amd-no-ssb pdpe1gb hv-tlbflush hv-evmcs aes";

function verify({ cputype, flags, "reported-model": reported }: Options, pve: number): void {
  if (cputype === undefined) fail("CPU is missing cputype");
  if (!cputype.startsWith("custom-") && !MODEL.test(cputype))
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
    "guest-phys-bits": integer(32, 64),
    "phys-bits": checked(
      (value) => value === "host" || (/^\d\d?$/.test(value) && Number(value) >= 8 && Number(value) <= 64),
      "value must be an integer between 8 and 64 or 'host'",
    ),
    level: only(9, integer(0, 4_294_967_295)),
  },
  { defaultKey: "cputype", verify },
);
