import { type Guest, isTemplate } from "../../../guest/guest.ts";
import { amend, type SourceSpec } from "../../../guest/intent.ts";
import { apiOf, type DataSource } from "../../../objects/connection.ts";
import { type Attribute, type Attributes, flag, integer, object, text } from "../../../schema/attributes.ts";
import { splitList } from "../../../schema/codecs.ts";
import { parseDuration } from "../../../schema/duration.ts";
import { plannedFrom } from "../../../schema/planned.ts";
import {
  flagIfKnown,
  isKnown,
  mapValues,
  numberAt,
  numberIfKnown,
  textAt,
  UNKNOWN,
  type Unknown,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { findGuest } from "../data-sources.ts";
import { creationInput } from "../plan.ts";
import { cdroms, conduct, settings, tags, timeout } from "./attributes.ts";
import { describeGuest, experimentalDialect } from "./dialect.ts";

const described: Attributes = { ...settings, cdrom: cdroms({ default: "cdrom" }), tags: tags({ computed: true }) };

const clone = object("The VM that it is a full clone of, as bpg took it up to 0.89.", {
  id: integer("The source's VMID. Changing it replaces the VM.", { required: true }),
  retries: integer("Does nothing: Drover tries again until the time is up.", { default: 3 }),
});

function sourceOf(values: Values): SourceSpec | Unknown {
  if (!isKnown(values.clone)) return UNKNOWN;
  const vmId = numberIfKnown(values, "clone", "id");
  return vmId === undefined ? { type: "blank" } : { type: "clone", vmId, linked: false, path: ["clone"] };
}

function withTags(values: Values, { config }: Guest): Values {
  return { ...values, tags: values.tags ?? splitList(config.tags ?? "") };
}

export const vm2 = experimentalDialect({
  description:
    "The experimental VM of bpg/proxmox, which has no disks or cards and is never started. `proxmox_vm` does all that it does.",
  attributes: {
    ...described,
    ...conduct(true),
    clone,
    template: flag("Makes it a template. The way back replaces it."),
  },
  owns: true,
  creationInputs: ({ prior, planned }) => [
    creationInput(["clone", "id"], valueAt(prior, "clone", "id"), valueAt(planned, "clone", "id"), "replace"),
  ],
  prepare: (change) => {
    if (change.prior?.template === true && change.planned.template !== true)
      change.replace = [...change.replace, ["template"]];
  },
  refine: (intent, values, { config, data }) =>
    amend(intent, {
      creation: { source: sourceOf(values) },
      desired: {
        template: plannedFrom([values.template], () => flagIfKnown(values, "template")),
        released: config?.tags === null && data.owned?.tags ? ["tags"] : undefined,
      },
    }),
  finish: (values, guest) => ({
    ...withTags(values, guest),
    template: values.template === null ? null : isTemplate(guest),
  }),
});

const asOutput = (attribute: Attribute): Attribute => ({ ...attribute, output: true });

export const vm2DataSource: DataSource = {
  description: "One VM, as the experimental data source of bpg/proxmox describes it.",
  attributes: {
    ...mapValues({ ...described, cdrom: cdroms({}) }, asOutput),
    id: integer("Its VMID.", { required: true }),
    node_name: text("Its node. It is found on any other too.", { required: true }),
    status: text("`running` or `stopped`.", { output: true }),
    template: flag("Whether it is a template.", { output: true }),
    timeouts: object("Deadlines.", { read: timeout("reading it") }),
  },
  read: async (config, op) => {
    const api = apiOf(op).within(parseDuration(textAt(config, "timeouts", "read") ?? "") || 5 * 60_000);
    const guest = await findGuest(api, "qemu", numberAt(config, "id") ?? 0, textAt(config, "node_name") ?? "", "id");
    const values = withTags(describeGuest(described, guest), guest);
    return {
      ...values,
      name: values.name ?? "",
      description: values.description ?? "",
      status: guest.running ? "running" : "stopped",
      template: isTemplate(guest),
    };
  },
};
