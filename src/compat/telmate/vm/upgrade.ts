import { isValues, type KnownValues, type Value, type Values } from "../../../schema/values.ts";
import { itemsAt } from "../guest/survey.ts";

const each = (state: KnownValues, name: string, change: (item: Values, index: number) => Values): Value =>
  itemsAt(state, name).map((item, index) => (isValues(item) ? { ...item, ...change(item, index) } : item));

/**
 * Opens the state of any release of Telmate. All have version 0, so only their shape tells them apart: 2.9 has no
 * `disks`, `cpu` was a text until the `cpu` block, and devices went by position until they had an `id`.
 */
export function upgradeVm(state: KnownValues): Values {
  const before3 = !("disks" in state);
  const numbered = (item: Values, index: number): Values => ({ id: item.id ?? index });
  return {
    ...state,
    ...(typeof state.cpu === "string" && { cpu: [], cpu_type: state.cpu || (state.cpu_type ?? null) }),
    ...(!("description" in state) && { description: state.desc ? null : "" }),
    // 2.9 read these back when they were omitted, so the state cannot tell whose they are.
    ...(before3 && { nameserver: null, searchdomain: null }),
    ...(!("ciupgrade" in state) && { ciupgrade: false }),
    network: each(state, "network", (card, index) => ({
      ...numbered(card, index),
      ...(before3 && { queues: null, rate: null }),
    })),
    usb: each(state, "usb", numbered),
    disk: each(state, "disk", (disk, index) => ({ slot: disk.slot ?? index })),
  };
}
