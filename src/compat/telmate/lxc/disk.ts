import { observe } from "../../../guest/cluster/observe.ts";
import { text } from "../../../guest/declare.ts";
import { driveAt, type Guest, label } from "../../../guest/guest.ts";
import { amend, type Intent } from "../../../guest/intent.ts";
import { runOf } from "../../../guest/job.ts";
import { DEFAULT_GRACE } from "../../../guest/ops/power.ts";
import type { PrivateData } from "../../../guest/private-data.ts";
import { hasOptions, type OptionsWish, withDrive } from "../../../guest/wishes.ts";
import type { Connection, Resource } from "../../../objects/connection.ts";
import { addressOf } from "../../../resources/guests/context.ts";
import type { GuestDialect, IntentContext } from "../../../resources/guests/dialect.ts";
import { guestIdFault, parseGuestId } from "../../../resources/guests/id.ts";
import { noteOrigin, updatePartOfGuest } from "../../../resources/guests/partial.ts";
import { guestResource } from "../../../resources/guests/resource.ts";
import { Problem } from "../../../schema/diagnostics.ts";
import { known } from "../../../schema/planned.ts";
import type { Operation } from "../../../schema/resource.ts";
import {
  equal,
  isKnown,
  isUnknown,
  type KnownValues,
  mapValues,
  numberIfKnown,
  textAt,
  UNKNOWN,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { switchFault, wordCodec } from "../guest/codecs.ts";
import { numberOf, slotsOf } from "../guest/common.ts";
import { block, type Fields, word } from "../guest/declare.ts";
import { planUpdate, restoreWritten } from "../guest/plan.ts";
import { readAll, readTracked } from "../guest/read.ts";
import { survey } from "../guest/survey.ts";
import { ownedInState, wishesOf } from "../guest/wishes.ts";
import { timeoutOf, timeouts } from "../timeouts.ts";
import { mountOption, volumeOf } from "./common.ts";
import { asMounted, idleOnBind, mountPointFields, validateMountSize } from "./mount-point.ts";

const vmIdOf = (container: string): number => parseGuestId("lxc", container).vmId;

const fields: Fields = {
  id: text("Its volume.", { computed: true }),
  container: text("The container's ID, such as `pve/lxc/100`.", {
    required: true,
    replace: true,
    check: (id) => guestIdFault("lxc", id),
    same: (a, b) => vmIdOf(a) === vmIdOf(b),
  }),
  ...mountPointFields,
  storage: { ...mountPointFields.storage, required: true },
  size: { ...mountPointFields.size, required: true },
  mountoptions: block("How it is mounted.", {
    noatime: mountOption("noatime"),
    nodev: mountOption("nodev"),
    nosuid: mountOption("nosuid"),
    noexec: word("`true` mounts it with `noexec`.", {
      option: "mountoptions",
      token: true,
      check: switchFault,
      codec: {
        encode: (on) => (/^(?:1|true|on)$/i.test(on.trim()) ? "noexec" : ""),
        decode: (held) => String(wordCodec("noexec").decode(held)),
      },
    }),
  }),
  timeouts,
};

const slotOf = (values: Values): string => `mp${numberIfKnown(values, "slot") ?? 0}`;

/** The fields, bound to the slot that the values name. */
function boundTo(values: Values): Fields {
  const idle = idleOnBind(values);
  return mapValues(fields, (field, name) =>
    (field.option || name === "mountoptions") && !idle.includes(name)
      ? { ...field, api: slotOf(values) }
      : { ...field, option: undefined },
  );
}

function inherit(prior: KnownValues, data: PrivateData) {
  const settings = data.imported ? {} : ownedInState(survey(boundTo(prior), prior), data, () => true);
  return { [slotOf(prior)]: [], ...settings };
}

function intentOf(values: Values, { config = values, prior, data }: IntentContext): Intent {
  const slot = slotOf(values);
  const moves = prior !== null && slotOf(prior) !== slot;
  const owned = data.owned ?? (prior ? inherit(prior, data) : {});
  const given = { config, owned, data, cloned: false, prior: prior && !moves ? survey(boundTo(prior), prior) : null };
  const wish = wishesOf(survey(boundTo(values), values), given)[slot];
  const mount: OptionsWish = { ...(hasOptions(wish) ? wish : { options: {} }), media: "disk", path: ["slot"] };
  // The volume goes along to another slot.
  const carried = moves && !mount.drive?.volume ? { volume: { value: textAt(prior, "volume") ?? null } } : {};
  // As in Telmate, the container is stopped only for what cannot wait until its next start.
  const stops = moves || (prior && !equal(prior.storage, values.storage));
  return {
    kind: "lxc",
    desired: {
      keys: { [slot]: asMounted(withDrive(mount, carried), values) },
      parts: {},
      power: known("unmanaged"),
      template: known(undefined),
      paths: {},
    },
    creation: { source: { type: "blank" }, start: false },
    policy: {
      restart: known(stops ? "if_needed" : "never"),
      onDiskRemoval: known("detach"),
      timeoutMilliseconds: timeoutOf(valueAt(values, "timeouts"), prior ? "update" : "create") ?? 30 * 60_000,
      shutdown: DEFAULT_GRACE,
    },
  };
}

function stateOf(guest: Guest, values: Values): Values {
  const volume = volumeOf(guest, slotOf(values));
  return { ...values, id: volume, volume };
}

const dialect: GuestDialect = {
  kind: "lxc",
  description:
    "A mount point of a container that another resource manages, in Telmate's form.\n\nDestroying it detaches the volume, which stays with the container as an unused one.",
  attributes: fields,
  foreseen: ["id", "container"],
  partial: true,
  legacy: true,
  importExample: "pve/lxc/100/mp0",
  address: (state) => parseGuestId("lxc", textAt(state, "container") ?? ""),
  outputs: {},
  filledByRead: "container",
  intent: intentOf,
  inherit,
  describe: () => ({}),
  wantsAddresses: () => false,
  read: ({ guest }, prior, { owned = {} }) => stateOf(guest, readTracked(boundTo(prior), prior, guest, owned)),
  validate: (config, report) => validateMountSize(config, [], report),
  prepare: (change) => {
    restoreWritten(boundTo(change.planned), change);
    const volume = change.config.volume ?? change.prior?.volume ?? UNKNOWN;
    change.planned = { ...change.planned, volume };
    if (change.prior && !isKnown(change.config.slot)) change.replace = [...change.replace, ["slot"]];
  },
  forecast: (change, forecast) => {
    const { prior, config } = change;
    if (slotOf(change.planned) === slotOf(prior ?? {}))
      planUpdate(boundTo(change.planned), change, forecast, forecast.intent.desired.keys);
    else if (slotOf(change.planned) in forecast.guest.config) throw taken(forecast.guest, slotOf(change.planned));
    // A migration can rename the volume.
    const stays =
      isKnown(config.container) &&
      ["storage", "volume"].every((name) => config[name] === null || equal(change.planned[name], prior?.[name]));
    const volume = stays ? valueAt(prior, "volume") : UNKNOWN;
    const stuck = forecast.acts && equal({ ...change.planned, volume }, prior);
    change.planned = { ...change.planned, volume: config.volume ?? volume, id: stuck ? UNKNOWN : volume };
  },
};

function taken(guest: Guest, slot: string): Problem {
  const detail = `It holds ${volumeOf(guest, slot)}. Use another slot, or import it with the ID ${guest.vmId}/${slot}.`;
  return new Problem(`${slot} of ${label(guest)} is taken`, detail, ["slot"]);
}

type Op = Operation<Connection>;

const find = (op: Op, state: KnownValues): Promise<Guest | undefined> =>
  observe(op.provider.client.api(op), addressOf(dialect, state), "change");

const whole = guestResource(dialect);

export const lxcDisk: Resource = {
  ...whole,
  plan: (planning, op) => {
    if (!planning.prior) return dialect.prepare?.(planning, {}, op);
    // A container's ID holds its node, so it is unknown while that is. It is still the same container.
    const { vmId } = addressOf(dialect, planning.prior);
    if (isUnknown(planning.config.container) && op.provider && runOf(op.provider.client).roaming.has(vmId)) {
      planning.replace = planning.replace.filter(([name]) => name !== "container");
    }
    return whole.plan?.(planning, op);
  },
  planDelete: undefined,
  create: async ({ wanted, config }, op) => {
    const before = await find(op, wanted);
    if (!before) throw new Problem(`There is no container ${wanted.container}`, "Create it first.", ["container"]);
    const held = driveAt(before, slotOf(wanted));
    if (held && held.volume !== wanted.volume) throw taken(before, slotOf(wanted));
    noteOrigin(op, "created");
    return stateOf(
      await updatePartOfGuest(dialect, op, wanted, () => intentOf(wanted, { config, prior: null, data: {} })),
      wanted,
    );
  },
  read: async (prior, op) => {
    const state = await whole.read(prior, op);
    return state?.id === "" ? null : state;
  },
  update: async ({ prior, wanted, config }, op) => {
    const step = (from: KnownValues) =>
      updatePartOfGuest(dialect, op, from, (data) => intentOf(wanted, { config, prior: from, data }));
    if (slotOf(prior) !== slotOf(wanted))
      op.record(stateOf(await step(prior), { ...prior, slot: valueAt(wanted, "slot") }));
    return stateOf(await step({ ...prior, slot: valueAt(wanted, "slot") }), wanted);
  },
  delete: async (prior, op) => {
    const guest = await find(op, prior);
    if (!guest || volumeOf(guest, slotOf(prior)) !== prior.volume) return;
    const intent = intentOf(prior, { prior, data: {} });
    const timeoutMilliseconds = timeoutOf(valueAt(prior, "timeouts"), "delete") ?? intent.policy.timeoutMilliseconds;
    await updatePartOfGuest(dialect, op, prior, () =>
      amend(intent, { desired: { keys: {} }, policy: { timeoutMilliseconds } }),
    );
  },
  import: async (id, op) => {
    const [, container, slot] = /^(.*\d)\/(mp\d+)$/.exec(id) ?? /[:/](?:vm|subvol)-(\d+)-[^/]*$/.exec(id) ?? [];
    const guest = container ? await find(op, { container }) : undefined;
    const key = guest && slotsOf(guest, "mp").find((each) => each === slot || volumeOf(guest, each) === id);
    if (!guest || !key) {
      throw new Problem(
        `There is no mount point ${id}`,
        "Give the container's ID and the slot, as in pve/lxc/100/mp0, or the volume.",
      );
    }
    noteOrigin(op, "imported");
    const outline = {
      container: `${guest.node}/lxc/${guest.vmId}`,
      slot: numberOf(key),
      mountoptions: /mountoptions=/.test(guest.config[key] ?? "") ? [{}] : [],
    };
    return stateOf(guest, readAll(boundTo(outline), outline, guest));
  },
};
