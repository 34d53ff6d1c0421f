import { containerDialect } from "../../src/resources/container/container.ts";
import { vmDialect } from "../../src/resources/vm/vm.ts";
import { describeEveryField } from "./every-field.ts";
import { containerSamples, vmSamples } from "./field-samples.ts";

describeEveryField("proxmox_vm", vmDialect.attributes, vmSamples, 9);
describeEveryField("proxmox_container", containerDialect.attributes, containerSamples, 9);
