/** What a wave dump holds beyond a finding's fields. */
import { placeText } from "../../../execution/describe.js";
import type { Table } from "../../../model/common.js";
import { tableOf } from "../../../model/facts.js";
import { hex } from "../../../util/units.js";
import type { Stop, Wave } from "../dump/waves.js";

export function tablesOf(wave: Wave, stops: Stop[]): Table[] {
  const stopRows = stops.map(({ wave: each, count }) => {
    const at = each.code.find(({ address }) => address === each.pc);
    return [String(count), hex(each.pc), each.reasons ?? "", placeText(at) ?? ""];
  });
  const codeRows = wave.code.map((each) => [
    each.address === wave.pc ? "=>" : "",
    hex(each.address),
    each.text,
    placeText(each) ?? "",
  ]);
  const registerRows = [...wave.registers].map(([name, lanes]) => [
    name,
    lanes.map((value) => value.toString(16)).join(" "),
  ]);
  return [
    ...tableOf("Stopped waves", ["waves", "pc", "reason", "line"], stopRows, "symbols", stops.length > 1),
    ...tableOf("Code around the stop", ["", "address", "instruction", "line"], codeRows, "code"),
    // Vector registers hold the tensors' elements.
    ...tableOf("Registers", ["register", "value in each lane"], registerRows, "data"),
  ];
}
