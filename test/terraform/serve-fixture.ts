import { serveTerraform } from "../../src/engines/terraform/serve.ts";
import { fixture } from "./fixture.ts";

serveTerraform(fixture);
