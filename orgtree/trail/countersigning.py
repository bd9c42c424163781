from orgtree.trail.sealing import sign_anew

countersign = sign_anew
