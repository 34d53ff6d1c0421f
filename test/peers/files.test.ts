import { describePeerCase } from "../support/peer-cases.ts";

describePeerCase("bpg-files");
describePeerCase("telmate-cloud-init-disk", {
  bothEngines: "throughout",
  differences: {
    "/nodes/pve/qemu/2109/config sata0.size": "The ISO is written by Drover, and has another size.",
    "/nodes/pve/storage/local/content [local:iso/tf-ci-git-2109.iso].size": "The same.",
  },
});
