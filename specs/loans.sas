/* Why does the network expect customer 15 to default? `lime-cli import-sas` turns this into a spec. */
%let amounts = loan mortdue value debtinc;
%let history = yoj clage clno derog delinq ninq;

proc import datafile="../sample_data/generated/loans.csv" out=loans dbms=csv replace;
run;

data query;
   set loans;
   if _N_ = 15;
run;

proc lime data=query referencedata=loans samplesize=5000 seed=12345;
   input &amounts &history / level=interval;
   input reason / level=nominal;
   predictedtarget P_BAD1;
   astoremodel rstore=network;
run;
