# The usual tolerance of organs that a protocol omits, under their TG-263 names. docs/checking.md explains its use.
#
# `conventional` is for fractions of about 2 Gy. `stereotactic` is the maximum (D0.035cc) in 1, 3 and 5 fractions, from
# AAPM TG-101. Passing the tolerance of a `critical` organ is unsafe, and that of any other is worth a review. An organ
# that is `critical: stereotactic` is critical in up to 5 fractions.
SpinalCord: {critical: always, conventional: D0.035cc <= 50 Gy, source: QUANTEC, stereotactic: [14, 21.9, 30]}
SpinalCanal: {critical: always, conventional: D0.035cc <= 50 Gy, source: QUANTEC for the cord, stereotactic: [14, 21.9, 30]}
Brainstem: {critical: always, conventional: D0.035cc <= 54 Gy, source: QUANTEC, stereotactic: [15, 23.1, 31]}
OpticChiasm: {critical: always, conventional: D0.035cc <= 55 Gy, source: QUANTEC, stereotactic: [10, 17.4, 25]}
OpticNrv: {critical: always, conventional: D0.035cc <= 55 Gy, source: QUANTEC, stereotactic: [10, 17.4, 25]}
CaudaEquina: {critical: always, conventional: D0.035cc <= 60 Gy, source: Emami 1991, stereotactic: [16, 24, 32]}
Bowel_Small: {critical: always, conventional: D0.035cc <= 54 Gy, source: ASTRO DVH Compendium 2026, stereotactic: [15.4, 25.2, 35]}
Bowel: {critical: always, conventional: D0.035cc <= 54 Gy, source: ASTRO DVH Compendium 2026 for small bowel, stereotactic: [15.4, 25.2, 35]}
Duodenum: {critical: always, conventional: D0.035cc <= 54 Gy, source: ASTRO DVH Compendium 2026 for small bowel, stereotactic: [12.4, 22.2, 32]}
Stomach: {critical: stereotactic, conventional: D0.035cc <= 54 Gy, source: ASTRO DVH Compendium 2026 for small bowel, stereotactic: [12.4, 22.2, 32]}
BrachialPlex: {critical: stereotactic, conventional: D0.035cc <= 66 Gy, source: ASTRO DVH Compendium 2026, stereotactic: [17.5, 24, 30.5]}
SacralPlex: {critical: stereotactic, conventional: D0.035cc <= 60 Gy, source: Emami 1991 for the cauda equina, stereotactic: [16, 24, 32]}
Esophagus: {critical: stereotactic, conventional: Mean <= 34 Gy, source: QUANTEC, stereotactic: [15.4, 25.2, 35]}
Heart: {critical: stereotactic, conventional: Mean <= 26 Gy, source: QUANTEC, stereotactic: [22, 30, 38]}
Bowel_Large: {critical: stereotactic, conventional: Mean <= 45 Gy, source: Emami 1991, stereotactic: [18.4, 28.2, 38]}
Rectum: {critical: stereotactic, conventional: D15% <= 75 Gy, source: QUANTEC, stereotactic: [18.4, 28.2, 38]}
Trachea: {critical: stereotactic, stereotactic: [20.2, 30, 40]}
Bronchus: {critical: stereotactic, stereotactic: [20.2, 30, 40]}
GreatVes: {critical: stereotactic, stereotactic: [37, 45, 53]}
Bladder: {conventional: D15% <= 80 Gy, source: QUANTEC}
Brain: {conventional: D0.035cc <= 72 Gy, source: QUANTEC, only_conventional: true}
Cochlea: {conventional: Mean <= 45 Gy, source: QUANTEC, stereotactic: [9, 17.1, 25]}
Eye: {conventional: D0.035cc <= 45 Gy, source: Emami 1991 for the retina}
Retina: {conventional: D0.035cc <= 45 Gy, source: Emami 1991}
Lens: {conventional: D0.035cc <= 10 Gy, source: Emami 1991}
Lungs: {conventional: Mean <= 20 Gy, source: QUANTEC}
Liver: {conventional: Mean <= 30 Gy, source: Emami 1991}
Kidneys: {conventional: Mean <= 18 Gy, source: QUANTEC}
Kidney: {conventional: Mean <= 23 Gy, source: Emami 1991}
