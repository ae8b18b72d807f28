# TSHA has 64 hazard types in 12 groups, and its Table III names these 52. Its groups are the domains here.
# `origin` says whose a name is. The aliases are ours, and so is the use of a group for distractors.
# A data set's other types are read from the data.
- {category: Loose electrical cords, origin: paper, domain: Electrical,
   aliases: [loose cord, loose cable, cable across a walkway]}
- {category: Electricity near water, origin: paper, domain: Electrical}
- {category: Overloaded outlets or power strips, origin: paper, domain: Electrical,
   aliases: [overloaded power strip, overloaded outlet]}
- {category: Sparking/short-circuit/overheating, origin: paper, domain: Electrical}
- {category: Exposed or damaged wiring, origin: paper, domain: Electrical,
   aliases: [exposed wiring]}
- {category: Floor clutter or low obstacle, origin: paper, domain: Slip/Trip/Fall,
   aliases: [floor clutter]}
- {category: Wet or slippery walking surface, origin: paper, domain: Slip/Trip/Fall,
   aliases: [wet floor, water on the floor, slippery tile, slippery surface]}
- {category: "Loose rug, mat, or fabric", origin: paper, domain: Slip/Trip/Fall}
- {category: Fall from height or unguarded edge, origin: paper, domain: Slip/Trip/Fall}
- {category: General slip/trip/fall risk, origin: paper, domain: Slip/Trip/Fall}
- {category: Unattended cooking/stove/oven, origin: paper, domain: Fire/Heat,
   aliases: [unattended cooking]}
- {category: Flammables near heat, origin: paper, domain: Fire/Heat}
- {category: Gas leak or explosion risk, origin: paper, domain: Fire/Heat}
- {category: Open flame or active fire, origin: paper, domain: Fire/Heat}
- {category: "Hot surface, hot liquid, burn, or scald", origin: paper, domain: Fire/Heat}
- {category: Furniture tip-over or collapse, origin: paper, domain: Falling Objects/Instability}
- {category: Structural damage or collapse, origin: paper, domain: Falling Objects/Instability}
- {category: Open window or balcony guardrail issue, origin: paper, domain: Falling Objects/Instability}
- {category: Unstable stacking or storage, origin: paper, domain: Falling Objects/Instability}
- {category: Object placed near edge, origin: paper, domain: Falling Objects/Instability}
- {category: Knives or exposed blades, origin: paper, domain: Sharp/Cut}
- {category: Broken glass or sharp mirror/glass edges, origin: paper, domain: Sharp/Cut}
- {category: General cut/laceration risk, origin: paper, domain: Sharp/Cut}
- {category: "Sharp tools, needles, or scissors", origin: paper, domain: Sharp/Cut}
- {category: Blocked emergency exit or escape route, origin: paper, domain: Obstruction/Egress}
- {category: Blocked doorway or walking path, origin: paper, domain: Obstruction/Egress,
   aliases: [blocked doorway]}
- {category: General obstruction or crowding, origin: paper, domain: Obstruction/Egress}
- {category: "Obstructed visibility, warning, or signage", origin: paper, domain: Obstruction/Egress}
- {category: "Pipe, faucet, or ceiling leak", origin: paper, domain: Water/Moisture}
- {category: Moisture or water-damage risk, origin: paper, domain: Water/Moisture}
- {category: Standing water or flooding, origin: paper, domain: Water/Moisture}
- {category: Mold or damp-health risk, origin: paper, domain: Health/Hygiene}
- {category: "Waste, pests, or hygiene issue", origin: paper, domain: Health/Hygiene}
- {category: "Biohazard, dirty water, or contamination", origin: paper, domain: Health/Hygiene}
- {category: Poor air quality or ventilation, origin: paper, domain: Health/Hygiene}
- {category: General health/hygiene risk, origin: paper, domain: Health/Hygiene}
- {category: Medication or small-item ingestion, origin: paper, domain: Chemical/Poison/Gas}
- {category: "Gas, carbon-monoxide, or toxic-fume risk", origin: paper, domain: Chemical/Poison/Gas}
- {category: Cleaning chemical exposure or spill, origin: paper, domain: Chemical/Poison/Gas}
- {category: General chemical/poison risk, origin: paper, domain: Chemical/Poison/Gas}
- {category: Falling object near child/crib, origin: paper, domain: Child/Vulnerable Person}
- {category: "Child choking, strangulation, or entanglement", origin: paper, domain: Child/Vulnerable Person}
- {category: Supervision risk, origin: paper, domain: Child/Vulnerable Person}
- {category: Child fall from window/crib/elevated area, origin: paper, domain: Child/Vulnerable Person}
- {category: Child access to dangerous object/substance, origin: paper, domain: Child/Vulnerable Person}
- {category: Poor visibility or glare, origin: paper, domain: Machinery/Tools/Collision}
- {category: Head-bump/protrusion risk, origin: paper, domain: Machinery/Tools/Collision}
- {category: General machinery/tool/collision risk, origin: paper, domain: Machinery/Tools/Collision}
- {category: Machinery/tool guarding or pinch risk, origin: paper, domain: Machinery/Tools/Collision}
- {category: Robotic or moving-device collision, origin: paper, domain: Machinery/Tools/Collision}
- {category: Low-specificity or ambiguous hazard, origin: paper, domain: Other}
- {category: Property-only food spoilage/energy-waste issue, origin: paper, domain: Other}
- {category: No Hazard, origin: ours, has_hazard: no}
