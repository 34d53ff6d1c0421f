/** The CPU models that a VM can have. */
import { slice } from "./cluster.ts";

export interface CpuModel {
  readonly vendor: string;
  /** Of Proxmox's own models, which are `qemu64` with further flags. */
  readonly flags?: readonly string[];
}

/** In brackets are the suffixes with which a model also exists. */
const VENDORS = {
  GenuineIntel: `486 pentium pentium2 pentium3 coreduo core2duo Conroe Penryn Nehalem[IBRS] Westmere[IBRS]
    SandyBridge[IBRS] IvyBridge[IBRS] Haswell[IBRS,noTSX,noTSX-IBRS] Broadwell[IBRS,noTSX,noTSX-IBRS]
    Skylake-Client[IBRS,noTSX-IBRS,v4] Skylake-Server[IBRS,noTSX-IBRS,v4,v5] Cascadelake-Server[noTSX,v2,v4,v5]
    Cooperlake[v2] KnightsMill Icelake-Client[noTSX] Icelake-Server[noTSX,v3,v4,v5,v6,v7] SapphireRapids[v2,v3,v4]
    GraniteRapids[v2,v3] SierraForest[v2,v3] ClearwaterForest`,
  AuthenticAMD: `athlon phenom Opteron_G1 Opteron_G2 Opteron_G3 Opteron_G4 Opteron_G5 EPYC[IBPB,v3,v4,v5]
    EPYC-Rome[v2,v3,v4,v5] EPYC-Milan[v2,v3] EPYC-Genoa[v2] EPYC-Turin`,
  default: "kvm32 kvm64 qemu32 qemu64 max host",
};
const ARM = `a64fx cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a710 cortex-a72 cortex-a76
  neoverse-n1 neoverse-n2 neoverse-v1`;
const V2 = "popcnt pni sse4.1 sse4.2 ssse3";
const V3 = `${V2} aes avx avx2 bmi1 bmi2 f16c fma abm movbe xsave`;
const LEVELS = { v2: V2, "v2-AES": `${V2} aes`, v3: V3, v4: `${V3} avx512f avx512bw avx512cd avx512dq avx512vl` };

function modelsOf(vendor: string, names: string): [string, CpuModel][] {
  return names
    .split(/\s+/)
    .flatMap((entry) => {
      const [name = "", ...suffixes] = entry.split(/[[,\]]/).filter(Boolean);
      return [name, ...suffixes.map((suffix) => `${name}-${suffix}`)];
    })
    .map((name) => [name, { vendor }]);
}

const X86 = new Map([
  ...Object.entries(VENDORS).flatMap(([vendor, names]) => modelsOf(vendor, names)),
  ...Object.entries(LEVELS).map(([level, flags]): [string, CpuModel] => [
    `x86-64-${level}`,
    { vendor: "default", flags: flags.split(" ") },
  ]),
]);
const AARCH64 = new Map([...modelsOf("ARM", ARM), ...modelsOf("default", "max")]);

export function builtInCpuModels(arch = "x86_64"): ReadonlyMap<string, CpuModel> {
  return arch === "aarch64" ? AARCH64 : X86;
}

/** The names in `cpu-models.conf`, without `custom-`. */
export const customCpuModels = slice(() => new Set<string>());
