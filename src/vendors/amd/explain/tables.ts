/** What a wave dump holds beyond a finding's fields. */
import { placeText } from "../../../execution/describe.js";
import type { Table } from "../../../model/common.js";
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
  const tables: Table[] = [
    {
      title: "Stopped waves",
      columns: ["waves", "pc", "reason", "line"],
      rows: stopRows,
      share: "symbols",
      key: stops.length > 1,
    },
    { title: "Code around the stop", columns: ["", "address", "instruction", "line"], rows: codeRows, share: "code" },
    // Vector registers hold the tensors' elements.
    { title: "Registers", columns: ["register", "value in each lane"], rows: registerRows, share: "data" },
  ];
  return tables.filter(({ rows }) => rows.length > 0);
}
