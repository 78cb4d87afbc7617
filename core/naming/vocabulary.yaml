# The words that clinics use for organs. Every loaded protocol gets a copy, and a model stores it.
#
# Organs stand under their TG-263 name. Commas separate phrases; a|b means either word. A name matches a phrase if it
# has the same words, in any order, with or without spaces between them, and otherwise only a side and fillers.
# Letter case, accents and a plural s do not count, and ü also stands for ue.
# A (phrase in brackets) is taken only if no structure has a better name. A ~phrase is a part: offered, never taken.
# A left_letter or right_letter is a side only beside a phrase of its own language.

paired: >-
  Parotid Glnd_Submand Glnd_Sublingual Glnd_Lacrimal Glnd_Adrenal OpticNrv Eye Retina Cornea Lens Orbit Cochlea Ear
  Lobe_Temporal Hippocampus Joint_TM Musc_Masseter Musc_Sclmast A_Carotid Arytenoid BrachialPlex SacralPlex Lung
  Bronchus Breast Chestwall Rib Humerus Clavicle Scapula Kidney Ureter Femur_Head Bone_Pelvic SeminalVes Ovary Testis
  NVB Atrium Ventricle BuccalMucosa VocalCords Mastoid Shoulder
pairs: {Lung: Lungs, Kidney: Kidneys}  # both sides together are an organ of their own
kin:  # what clinics may draw in an organ's place; it is offered, and never taken
  Body: Skin
  SpinalCord: SpinalCanal
  SpinalCanal: SpinalCord
  Eye: Orbit Retina
  Retina: Eye
  Cochlea: Ear
  Larynx: Larynx_SG Glottis
  Lungs: Lung
  Heart: Pericardium
  Kidneys: Kidney
  Bowel: Bowel_Small Bowel_Large
  Bowel_Small: Bowel
  Bowel_Large: Bowel
prv: prv
# A name with one of these is one version of the organ's contour. It counts as a stand-in.
versions: 1 ai dl dlc auto autoseg atlas manual md new final edit edited approved orig original
minus: minus min less sub subtract excl exc excluding without wo no not ohne sans moins zonder sin menos senza meno

# A name with one of these was made from an organ, and is not that organ.
helpers: >-
  ptv ctv gtv itv igtv pgtv pctv tv ring rind shell anneau anillo anello opt opti optim optimization optimisation
  optimize eval dvh crop cropped minus sub excl without ohne sans moins zonder menos senza help helper hilf hulp aux
  out outside hot cold hotspot overlap ovl ovlp olap avoid avoidance avd dummy tune tuning ctrl control push block blk
  spare dose iso isodose gy cgy bolus couch table wire marker bb clip artifact artefact override density air
  z zz zzz x xx

# These may mean a side, but do not say which.
side_like: s i d g ipsi ipsilateral ipsilat contra contralateral contralat homo homolateral controlateral il cl

# Phrases that may mean the organ. They are offered, and never taken.
hints:
  Bladder: ub
  SpinalCord: sc, spine, spinal, medulla, me, rm, mark, spinal|vertebral column, thecal sac, thecalsac
  Brainstem: bs, tc, medulla, oblongata, pons, midbrain, medulla oblongata, hs
  OpticChiasm: oc, optic|optical pathway|apparatus|structure|tract|system, optics, voies optiques, via optica, sehbahn
  OpticNrv: no, optic, optic|optical pathway|apparatus|structure|tract|system, voies optiques, via optica, sehbahn
  Parotid: salivary gland
  BrachialPlex: pb
  Lobe_Temporal: tl
  Larynx: lx, glottis, supraglottis, gsl, voice box
  Bone_Mandible: jaw, kiefer, kaak, machoire
  Esophagus: es, oe, gullet
  Heart: pericardium, pericard, cardiac, myocardium
  Trachea: airway
  GreatVes: gv, vessel, vena cava, vcs, vci
  Bowel_Small: sb
  Bowel_Large: lb
  Bowel: abdominal cavity, gi, gi tract, peritoneum, loops
  Rectum: rectal, rectosigmoid, anorectal, anorectum
  Femur_Head: acetabulum, caput, cf, hk
  PenileBulb: pb, penile, penis, corpus spongiosum
  Kidney: renal

languages:
  english:  # with Latin, and with TG-263
    left: l lt lf lft left lhs sin sinister sinistra sinistrum
    right: r rt rgt rht rght right rhs dx dex dext dexter dextra dextrum
    both: both total tot bilateral bilat bil combined combo combi comb cb sum whole all pair
    fillers: o oar or ns organ the of and gland glnd gl glandula bone os entire contour
    organs:
      Body: >-
        body, external, ext body, body external|outline|surface|outer, (outer), patient, patient|external|skin outline,
        (outline)
      Skin: skin, cutis
      SpinalCord: >-
        cord, spinal|spine|spin|spn|spnl|sp|s cord|crd, spinalcord, myelon, myelum, medulla spinalis,
        true cord, true spinal cord, ~cervical|thoracic cord, ~cervical|thoracic spinal cord
      SpinalCanal: canal, spinal|spine|spin|sp|vertebral|cord canal, spinal cord canal, canalis spinalis, thecal sac
      Brainstem: brain|brn|br|b stem|stm, brainstem, stem, truncus cerebri|encephali
      Brain: brain, cerebrum, encephalon
      Cerebellum: cerebellum
      Hippocampus: hippocampus, hippocampi, hippo
      Hypothalamus: hypothalamus, hypothalmus
      Pituitary: pituitary, pit, hypophysis, pituitary fossa, sella
      Lobe_Temporal: temporal|temp|tmp|t lobe|lob, lobus temporalis, (temporal)
      OpticChiasm: chiasm|chiasma, optic|opt|optical|opticum|op|o chiasm|chiasma|chsm
      OpticNrv: optic|opt|optical|op|optc nerve|nrv|nerv|nv|ner|n, o nerve|nrv, on, opticus, nervus|n|nerv opticus
      Eye: eye, globe, eye ball|globe, bulbus oculi, oculus
      Orbit: orbit, orbita
      Retina: retina, retinae, ~eye post|posterior
      Cornea: cornea
      Lens: lens, lenses, eye|crystalline lens, crystalline
      Glnd_Lacrimal: lacrimal, lacrimalis, lac, lacr, lachrymal
      Cochlea: cochlea, cochleae, cochlear, coch, inner|internal|int ear
      Ear: ear, ~middle|mid|external ear, ~iac, ~internal auditory canal
      Mastoid: mastoid
      Parotid: parotid, parotis, par, prtd, parotidea, pg
      Glnd_Submand: submandibular, submand, submandib, subman, submandibularis, submandibula, smg, submax, submaxillary
      Glnd_Sublingual: sublingual, subling, sublingualis
      Glnd_Thyroid: thyroid, thyroidea, thyr
      Cavity_Oral: oral cavity|cav, cavum oris, mouth, ext|extended oral cavity, ~oral mucosa
      Cavity_Nasal: nasal cavity, nose
      BuccalMucosa: buccal mucosa, buccal
      Lips: lip, ~upper|lower lip
      Tongue: tongue, oral tongue, ~tongue base
      Palate: palate, ~soft|hard palate
      Teeth: teeth
      Bone_Mandible: mandible, mandibula, mandibular, mand, mandib, mndbl, jawbone, lower jaw
      Maxilla: maxilla
      Joint_TM: tmj, tm|temporomandibular joint|jt
      Musc_Masseter: masseter, musc|muscle masseter
      Musc_Sclmast: scm, sternocleidomastoid, musc sclmast
      Musc_Constrict: >-
        constrictor|constrict|constr|pcm,
        pharyngeal|pharynx|pharyn|phary|phar|musc|muscle constrictor|constrict|constr|const|cons,
        ~constrictor|constrict|constr|pcm sup|superior|mid|middle|med|inf|inferior|s|m|i,
        ~pharyngeal|phary|musc|muscle constrictor|constrict|const|cons sup|superior|mid|middle|inf|inferior|s|m|i,
        pharyngeal constrictor muscle, ~spc, ~mpc, ~ipc, ~cricopharyngeus, ~cricopharyngeal inlet, ~cricopharynx
      Pharynx: pharynx, ~oropharynx, ~nasopharynx, ~hypopharynx, ~post|posterior pharynx, pharyngeal wall
      Larynx: larynx, lar, laryn, lrnx
      Larynx_SG: larynx sg|supraglottic, supraglottis, supraglottic
      Glottis: glottis, glottic area|larynx
      VocalCords: vocal cord|fold
      Arytenoid: arytenoid
      Hyoid: hyoid
      Epiglottis: epiglottis
      Cartlg_Thyroid: thyroid cartilage|cartlg
      Shoulder: shoulder
      A_Carotid: carotid, carotis, carotid a|art|artery|vessel
      BrachialPlex: >-
        plexus, brachial|brach|brac|brachialis|brchl|brch|bra|br|b plexus|plex|plx|plxs|pl|plexi, brachial|brach p, bp,
        (brachial), (brach)
      Esophagus: >-
        esophagus, oesophagus, ösophagus, esoph, oesoph, eso, oeso, esop, esophag, oesophag, oes,
        ~cervical|cerv|thoracic|upper|lower esophagus|oesophagus|esoph
      Trachea: trachea, trach, windpipe
      Bronchus: >-
        bronchus, bronchi, bronch, pbt, bronchial|bronch|bronchus|tracheobronchial tree, ~carina,
        main|mainstem|prox|proximal bronchus|bronchi|bronch|airway, prox|proximal bronchial|bronch|bronc tree
      Lung: lung, pulmo, lng
      Heart: heart, hrt, cor, (heart pericardium)
      Pericardium: pericardium, pericard
      Atrium: atrium
      Ventricle: ventricle
      A_LAD: lad, lad a|artery|coronary, coronary a|artery|arteries, anterior descending
      GreatVes: >-
        great|grt|gr|large|major|big vessel|ves|vess|vsl, ~aorta, ~aortic arch, ~svc, ~ivc, ~vena cava,
        ~aorta a|asc|ascending|desc|descending|thoracic|abdominal, ~vena cava v|sup|superior|inf|inferior|s|i,
        ~v vena cava s|i, ~pulmonary a|v|artery|vein|trunk
      Chestwall: chest|thoracic wall, cw
      Rib: rib
      Sternum: sternum
      Clavicle: clavicle
      Scapula: scapula
      Humerus: humerus, humeral|humerus head
      Vertebra: vertebra, vertebrae, vertebral body|bodies
      Breast: breast, mamma
      Mediastinum: mediastinum
      Diaphragm: diaphragm
      Liver: liver, hepar
      Gallbladder: gall bladder
      BileDuct: bile duct, common bile duct, cbd
      V_Portal: portal v|vein
      Spleen: spleen, lien
      Pancreas: pancreas
      Kidney: kidney, kid, kidn, kdny
      Glnd_Adrenal: adrenal
      Ureter: ureter
      Stomach: stomach, stom, gaster
      Duodenum: duodenum, duod, duo
      Bowel_Small: small|sm|sml|smll|s bowel|bwl|intestine|int|bow, small bowel loop, ~jejunum, ~ileum, (jejunum ileum)
      Bowel_Large: large|lg|lrg|lge|big bowel|bwl|intestine, colon, ~sigmoid, ~sigmoideum, ~sigmoid|sigmoideum colon
      Bowel: >-
        bowel, intestine, gut, bowel|intestinal|peritoneal bag|space|spc|cavity|sac|loop,
        small|sm bowel bag|space
      Rectum: rectum, rect, rctm, (ano rectum), (rectum full|empty)
      Anus: anus, anal canal|sphincter
      Bladder: bladder, blad, bldr, bladd, urinary|urin|ur|u|full|empty bladder, vesica, vesica urinaria
      Urethra: urethra, prostatic urethra
      Prostate: prostate, prostata, prost, ~prostate bed
      SeminalVes: sv, seminal|sem vesicle|ves|vesc, vesicle, vesiculae, ~prox|proximal|dist|distal sv
      PenileBulb: bulb, penile|penis|pen|p|pnl|urethral bulb|blb, bulbus, bulbus penis
      NVB: nvb, neurovascular bundle
      Genitals: genital, genitalia, external|ext genitalia|genital
      Testis: testis, testes, testicle
      Uterus: uterus
      Cervix: cervix
      Vagina: vagina
      Ovary: ovary, ovaries
      Femur_Head: >-
        femur|femoral|fem|femor|femr|fmrl|f head|hd, femur|femoral|fem h, (femur|femoral|fem head neck),
        caput femoris|fem, fh, hof, (femoral), (fem),
        (femur), (femora), (prox|proximal femur|femora), (hip), (hip joint|head)
      Bone_Pelvic: pelvic, hip bone|os, ~ilium, ~iliac crest|wing, coxae, ~pubic, ~pubis
      Sacrum: sacrum
      BoneMarrow: marrow, pelvic marrow
      CaudaEquina: cauda, cauda equina|eq
      SacralPlex: sacral|lumbosacral|ls|sacralis plexus|plex|plx

  german:
    left: li links linke linker linkes lks
    right: re rechts rechte rechter rechtes
    both: gesamt ges beide bds beidseits
    fillers: ro drüse
    organs:
      Body: aussenkontur, umriss, körper, körperkontur, körperumriss
      Skin: haut
      SpinalCord: rückenmark
      SpinalCanal: spinal|wirbel|rückenmark kanal
      Brainstem: hirn stamm
      Brain: hirn, gehirn, ganzhirn
      Cerebellum: kleinhirn
      Pituitary: hypophyse
      Lobe_Temporal: temporal|schläfen lappen
      OpticChiasm: sehnervenkreuzung, chiasma optikum
      OpticNrv: sehnerv, sehnerven, optikus, n|nervus optikus
      Eye: auge, augen, augapfel
      Lens: linse, linsen, augenlinse
      Retina: netzhaut
      Glnd_Lacrimal: tränendrüse
      Cochlea: innenohr, hörschnecke
      Parotid: ohrspeicheldrüse, parotiden
      Glnd_Submand: unterkieferspeicheldrüse
      Glnd_Thyroid: schilddrüse
      Cavity_Oral: mundhöhle
      Lips: lippe, lippen
      Tongue: zunge
      Bone_Mandible: unterkiefer
      Joint_TM: kiefergelenk
      Musc_Constrict: schluckmuskulatur, schlundmuskulatur, konstriktor
      Larynx: kehlkopf
      BrachialPlex: armplexus
      Esophagus: speiseröhre, öso, ösoph
      Trachea: luftröhre
      Bronchus: bronchien, bronchialbaum, hauptbronchus
      Lung: lunge, lungenflügel
      Lungs: lungen
      Heart: herz
      GreatVes: grosse gefässe
      Chestwall: brustwand, thoraxwand
      Rib: rippe, rippen
      Breast: brust
      Liver: leber
      Gallbladder: gallenblase
      Spleen: milz
      Pancreas: pankreas
      Kidney: niere
      Kidneys: nieren
      Stomach: magen
      Duodenum: zwölffingerdarm
      Bowel_Small: dünndarm, dünndarm schlingen
      Bowel_Large: dickdarm, kolon, ~sigma
      Bowel: darm, darmschlingen
      Rectum: rektum, enddarm, mastdarm
      Anus: analkanal
      Bladder: blase, harnblase
      Urethra: harnröhre
      SeminalVes: samenblase, samenblasen
      PenileBulb: penisbulbus, peniswurzel
      Testis: hoden
      Femur_Head: femur|hüft|oberschenkel kopf, (hüfte), (hüftgelenk)

  dutch:
    both: totaal beiderzijds bdz
    fillers: klier
    organs:
      Body: lichaam, lichaamscontour, uitwendig
      Skin: huid
      SpinalCord: ruggenmerg, ruggemerg
      SpinalCanal: wervel|spinaal|ruggenmerg kanaal
      Brainstem: hersen stam
      Brain: hersenen
      Pituitary: hypofyse
      Lobe_Temporal: temporaal|temporale|slaap kwab
      OpticNrv: oogzenuw
      Eye: oog, ogen, oogbol
      Lens: ooglens
      Glnd_Lacrimal: traanklier
      Cochlea: binnenoor, slakkenhuis
      Parotid: oorspeekselklier
      Glnd_Thyroid: schildklier
      Cavity_Oral: mondholte
      Bone_Mandible: onderkaak
      Larynx: strottenhoofd
      Esophagus: slokdarm, oesofagus, esofagus
      Trachea: luchtpijp
      Lung: long
      Lungs: longen
      Heart: hart
      GreatVes: grote vaten
      Chestwall: borstwand
      Breast: borst
      Liver: lever
      Spleen: milt
      Kidney: nier
      Stomach: maag
      Duodenum: twaalfvingerige darm
      Bowel_Small: dunne darm|darmen
      Bowel_Large: dikke darm
      Bowel: darmen, darmpakket, darmzak
      Rectum: endeldarm
      Anus: anaal kanaal
      Bladder: blaas, urineblaas
      Prostate: prostaat
      SeminalVes: zaadblaasje, vesikel
      Femur_Head: femur|heup kop, (heup)

  french:
    left: gauche gche gch ghe gau
    right: droit droite drt drte dt dte dr
    left_letter: g
    right_letter: d
    both: totale totaux deux
    fillers: de du des la glande
    organs:
      Body: corps, externe, (ext)
      Skin: peau
      SpinalCord: moelle, moelle epiniere|ep|spinale, m epiniere
      SpinalCanal: canal medullaire|rachidien|med
      Brainstem: tronc, tronc cerebral|cereb|cer|c
      Brain: cerveau, encephale
      Cerebellum: cervelet
      Lobe_Temporal: lobe temporale
      OpticChiasm: chiasma optique
      OpticNrv: nerf|n optique, nerf opt, nopt
      Eye: oeil, œil, yeux, globe oculaire
      Lens: cristallin
      Retina: retine
      Glnd_Lacrimal: lacrymale
      Cochlea: cochlee, oreille interne|int
      Parotid: parotide, parot, paro
      Glnd_Submand: sous|ss maxillaire|mandibulaire|max|mand, submandibulaire
      Glnd_Thyroid: thyroide
      Cavity_Oral: cavite|cav buccale|orale
      Lips: levre
      Tongue: langue
      Bone_Mandible: mandibule, maxillaire inferieur|inf
      Joint_TM: atm
      Musc_Constrict: constricteur, muscle constricteur, constricteur pharynx
      BrachialPlex: plexus brachiaux
      Esophagus: oesophage, œsophage, esophage
      Trachea: trachee
      Bronchus: bronche, arbre bronchique, bronche souche
      Lung: poumon
      Heart: coeur, cœur
      GreatVes: gros vaisseaux, ~aorte, ~veine cave
      Chestwall: paroi thoracique
      Rib: cote
      Breast: sein
      Liver: foie
      Spleen: rate
      Kidney: rein
      Stomach: estomac
      Bowel_Small: grele, intestin grele, anses greles
      Bowel_Large: gros intestin, ~sigmoide, ~colon sigmoide
      Bowel: intestin, sac|cavite digestif|intestinal|peritoneale, anses digestives
      Bladder: vessie, vessie pleine|vide
      Urethra: uretre
      SeminalVes: vesicule seminale
      PenileBulb: bulbe penien, bulbe penis|uretral, bulbe
      Femur_Head: tete|t femorale|femur|fem, tf, (hanche)
      CaudaEquina: queue cheval
      SacralPlex: plexus sacre

  spanish:
    left: izq izqda izqdo izda izdo iz izquierda izquierdo
    right: der derecha derecho dcha dcho dch
    right_letter: d
    both: ambos ambas suma
    fillers: del
    organs:
      Body: cuerpo, externo, (contorno), contorno externo
      Skin: piel
      SpinalCord: medula, medula|med espinal
      SpinalCanal: canal medular|espinal|raquideo
      Brainstem: tronco, tronco|tallo cerebral|encefalico|encefalo|enc, troncoencefalo
      Brain: cerebro, encefalo
      Cerebellum: cerebelo
      Hippocampus: hipocampo
      Pituitary: hipofisis
      Lobe_Temporal: lobulo temporal
      OpticChiasm: quiasma, quiasma optico
      OpticNrv: nervio|n|nerv optico, nervio opt
      Eye: ojo, globo ocular
      Lens: cristalino
      Glnd_Lacrimal: lagrimal
      Cochlea: coclea, oido interno
      Parotid: parotida
      Glnd_Submand: submaxilar
      Glnd_Thyroid: tiroides
      Cavity_Oral: cavidad oral|bucal
      Lips: labio
      Tongue: lengua
      Bone_Mandible: maxilar inferior
      Pharynx: faringe
      Larynx: laringe
      BrachialPlex: plexo, plexo braquial|braq
      Esophagus: esofago
      Trachea: traquea
      Bronchus: bronquio, arbol bronquial
      Lung: pulmon
      Lungs: pulmones
      Heart: corazon
      GreatVes: grandes vasos
      Chestwall: pared toracica|costal
      Rib: costilla
      Breast: mama
      Liver: higado
      Spleen: bazo
      Kidney: rinon
      Kidneys: rinones
      Stomach: estomago
      Duodenum: duodeno
      Bowel_Small: delgado, intestino|int|asas delgado
      Bowel_Large: intestino|int grueso
      Bowel: intestino, asas, asas intestinales, bolsa|paquete intestinal
      Rectum: recto
      Bladder: vejiga, vejiga urinaria
      Urethra: uretra
      SeminalVes: vesicula seminal|seminales, vvss
      PenileBulb: bulbo peneano|pene|peniano|uretral
      Femur_Head: cabeza|cab femoral|femur|fem, (cadera)
      CaudaEquina: cola caballo
      SacralPlex: plexo sacro

  italian:
    left: sx sn sinistro
    right: ds destra destro
    right_letter: d
    both: entrambi
    fillers: di della ghiandola gh
    organs:
      Body: corpo, esterno, contorno esterno
      Skin: cute, pelle
      SpinalCord: midollo, midollo spinale
      SpinalCanal: canale midollare|spinale|vertebrale
      Brainstem: tronco cerebrale
      Brain: cervello
      Cerebellum: cervelletto
      Hippocampus: ippocampo
      Pituitary: ipofisi
      Lobe_Temporal: lobo temporale|temp
      OpticChiasm: chiasma ottico
      OpticNrv: nervo|n ottico|ott
      Eye: occhio, occhi, bulbo|globo oculare
      Lens: cristallino, lente
      Glnd_Lacrimal: lacrimale
      Cochlea: orecchio interno
      Parotid: parotidi
      Glnd_Submand: sottomandibolare, sottomascellare
      Glnd_Thyroid: tiroide
      Cavity_Oral: cavo|cavita orale
      Lips: labbra
      Tongue: lingua
      Bone_Mandible: mandibola
      Musc_Constrict: costrittore, costrittori, muscoli costrittori
      BrachialPlex: plesso, plesso brachiale|brach
      Bronchus: bronco, bronchi principali, albero bronchiale
      Lung: polmone
      Lungs: polmoni
      Heart: cuore
      GreatVes: grandi|grossi vasi
      Chestwall: parete toracica
      Breast: mammella
      Liver: fegato
      Spleen: milza
      Kidney: rene
      Kidneys: reni
      Stomach: stomaco
      Bowel_Small: tenue, intestino tenue, piccolo intestino, ~digiuno, ~ileo
      Bowel_Large: intestino crasso
      Bowel: anse, anse intestinali, cavita peritoneale|intestinale
      Rectum: retto, ampolla rettale
      Bladder: vescica
      SeminalVes: vescicole, vescicole|vescichette seminali
      PenileBulb: bulbo penieno
      Femur_Head: testa femorale|femore|fem, (femore), (anca)
      SacralPlex: plesso sacrale
