package sheet

import (
	"cmp"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A camtFile is an ISO 20022 statement (camt.053), of any version. Reports (camt.052)
// and notifications (camt.054) have the same entries.
type camtFile struct {
	note  func(string)
	fn    RowFunc
	count int
	// Of the current account's statement: its balances, and the sum of its booked entries.
	opening, closing *big.Rat
	booked           big.Rat
}

func readCAMT(in io.Reader, note func(string), fn RowFunc) error {
	f := &camtFile{note: note, fn: fn}
	err := eachElement(in, func(e *element) error {
		switch e.name {
		case "Acct":
			f.endStatement()
		case "Bal":
			f.balance(e)
		case "Ntry":
			return f.entry(e)
		}
		return nil
	}, "Acct", "Bal", "Ntry")
	f.endStatement()
	return err
}

func (f *camtFile) balance(e *element) {
	_, value := signed(e.first("Amt"), e.first("CdtDbtInd"))
	switch e.first("Tp/CdOrPrtry/Cd").text() {
	case "OPBD", "PRCD":
		f.opening = value
	case "CLBD":
		f.closing = value
	}
}

func (f *camtFile) endStatement() {
	if f.opening != nil && f.closing != nil {
		if gap := f.closing.Sub(f.closing, f.booked.Add(&f.booked, f.opening)); gap.Sign() != 0 {
			places, _ := gap.FloatPrec()
			f.note("its entries miss the closing balance by " + gap.FloatString(max(places, 2)) + ", so it is not whole")
		}
	}
	f.opening, f.closing, f.booked = nil, nil, big.Rat{}
}

var camtAmount = text.Pattern(`^(\d{1,18}\.?\d{0,18}|\.\d{1,18})$`)

// signed joins an amount and its direction. The value is nil if either is unreadable.
func signed(amount, direction *element) (string, *big.Rat) {
	sign, known := map[string]string{"DBIT": "-", "CRDT": ""}[direction.text()]
	if !known || !camtAmount().MatchString(amount.text()) {
		return "", nil
	}
	value, _ := new(big.Rat).SetString(sign + amount.text())
	return sign + amount.text(), value
}

var camtStatuses = map[string]string{"BOOK": "booked", "PDNG": "pending", "FUTR": "scheduled"}

func (f *camtFile) entry(e *element) error {
	amount, value := signed(e.first("Amt"), e.first("CdtDbtInd"))
	if value == nil {
		return atLine(f.count+1, fmt.Errorf("an entry needs an Amt such as 42.50 and a CdtDbtInd of DBIT or CRDT, not %.32q and %.32q",
			e.first("Amt").text(), e.first("CdtDbtInd").text()))
	}
	status := e.first("Sts/Cd", "Sts/Prtry", "Sts").text()
	if status == "BOOK" {
		f.booked.Add(&f.booked, value)
	}
	whole := entry{
		date: e.first("BookgDt/Dt", "BookgDt/DtTm", "ValDt/Dt", "ValDt/DtTm").text(), amount: amount, currency: e.first("Amt").attr("Ccy"),
		status: cmp.Or(camtStatuses[status], status), kind: camtKind(e),
	}
	details := e.all("NtryDtls/TxDtls")
	rows := splitBatch(whole, value, details, e.first("CdtDbtInd"))
	if rows == nil {
		whole.describe(e, details...)
		whole.ids = append(whole.ids, references(e, "AcctSvcrRef", "NtryRef", "NtryDtls/Btch/PmtInfId")...)
		whole.text = strings.TrimSpace(whole.text + " " + e.first("AddtlNtryInf").text())
		rows = []entry{whole}
	}
	for _, row := range rows {
		f.count++
		if err := f.fn(f.count, row.cells()); err != nil {
			return err
		}
	}
	return nil
}

// splitBatch returns a row for each payment of a batch, if they add up to the entry.
// Otherwise some money would belong to no row, so the entry stays whole.
func splitBatch(whole entry, total *big.Rat, details []*element, direction *element) (rows []entry) {
	var sum big.Rat
	for _, d := range details {
		amount, row := d.first("Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/InstdAmt/Amt"), whole
		var value *big.Rat
		if row.amount, value = signed(amount, cmp.Or(d.first("CdtDbtInd"), direction)); value == nil || amount.attr("Ccy") != whole.currency {
			return nil
		}
		sum.Add(&sum, value)
		row.describe(nil, d)
		rows = append(rows, row)
	}
	if len(rows) < 2 || sum.Cmp(total) != 0 {
		return nil
	}
	return rows
}

// describe adds what the details of an entry say.
func (row *entry) describe(e *element, details ...*element) {
	var texts []string
	for _, d := range details {
		row.ids = append(row.ids, references(d, "Refs/EndToEndId", "Refs/InstrId", "Refs/TxId", "Refs/UETR", "Refs/AcctSvcrRef",
			"Refs/ChqNb", "Refs/ClrSysRef", "Refs/Prtry/Ref", "RmtInf/Strd/CdtrRefInf/Ref")...)
		texts = append(texts, references(d, "RmtInf/Ustrd", "RmtInf/Strd/AddtlRmtInf", "AddtlTxInf")...)
		row.kind = cmp.Or(camtKind(d), row.kind)
	}
	if row.text = strings.Join(texts, " "); len(details) != 1 {
		return
	}
	d := details[0]
	row.payee = d.first("RltdPties/Cdtr/Nm", "RltdPties/Cdtr/Pty/Nm").text()
	row.account = d.first("RltdPties/CdtrAcct/Id/IBAN", "RltdPties/CdtrAcct/Id/Othr/Id").text()
	ordered := cmp.Or(d.first("AmtDtls/InstdAmt/Amt"), e.first("AmtDtls/InstdAmt/Amt"))
	row.otherAmount, row.otherCurrency = ordered.text(), ordered.attr("Ccy")
}

func references(e *element, paths ...string) (found []string) {
	for _, path := range paths {
		for _, ref := range e.all(path) {
			if s := ref.text(); s != "" && s != "NOTPROVIDED" && s != "NONREF" {
				found = append(found, s)
			}
		}
	}
	return found
}

// camtKind names an entry or a detail that is no plain payment.
func camtKind(e *element) string {
	switch code := e.first("BkTxCd/Domn/Fmly/SubFmlyCd").text(); {
	case slices.Contains([]string{"true", "1"}, e.first("RvslInd").text()):
		return "reversal"
	case len(e.all("RtrInf")) > 0 || code == "RRTN" || code == "UPDD":
		return "return"
	case code == "CHRG" || code == "FEES" || code == "COMM":
		return "fee"
	case code == "INTR":
		return "interest"
	}
	return ""
}
