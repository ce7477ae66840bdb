//! The starter spec: what it makes of each kind of column, and what its search finds.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, RecordBatch, TimestampSecondArray};
use fastrand::Rng;
use fitstore_core::error::Result;
use fitstore_core::fit::TrainingSet;
use fitstore_core::frame::DateOrder;
use fitstore_core::spec::Spec;
use fitstore_core::starter::Starter;
use jiff::civil::{DateTime, date};
use jiff::{SignedDuration, ToSpan};
use serde_json::{Value, json};

use crate::support::*;

fn try_propose(batches: &[RecordBatch], date_order: Option<DateOrder>) -> Result<String> {
    let mut starter = Starter::new("y", date_order);
    batches.iter().try_for_each(|batch| starter.push(batch))?;
    starter.finish(&|_| {})
}

/// A proposed spec, and its fit to the rows that it was proposed for.
struct Proposed {
    text: String,
    spec: Value,
    trained: TrainingSet,
}

impl Proposed {
    #[track_caller]
    fn new(rows: &RecordBatch) -> Self {
        let text = try_propose(std::slice::from_ref(rows), None).unwrap();
        let spec = Spec::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}")).to_json();
        let trained = try_fit(&spec, rows).unwrap_or_else(|error| panic!("{error}\n{text}"));
        Self { text, spec, trained }
    }

    fn names(&self) -> Vec<&str> {
        names(self.trained.plan())
    }

    /// The first step of this `kind` that lists `column`.
    fn step(&self, kind: &str, column: &str) -> Option<&Value> {
        let lists = |step: &Value| step["columns"].as_array().is_some_and(|columns| columns.contains(&json!(column)));
        self.spec["steps"].as_array().unwrap().iter().find(|step| step["kind"] == kind && lists(step))
    }

    /// The training values of one feature.
    #[track_caller]
    fn feature(&self, name: &str) -> Vec<f64> {
        let place = self.names().iter().position(|&known| known == name).unwrap_or_else(|| panic!("{}", self.text));
        training(&self.trained).iter().map(|row| row[place]).collect()
    }
}

fn draw<T>(seed: u64, rows: usize, mut cell: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    // The streams of neighbouring seeds are alike enough for the search to notice.
    let rng = &mut Rng::with_seed(seed).fork();
    (0..rows).map(|_| cell(rng)).collect()
}

fn noise(seed: u64, rows: usize) -> Vec<f64> {
    draw(seed, rows, normal)
}

/// Labels that are `signal` for each row, with some noise.
fn noisy(rows: usize, signal: impl Fn(usize) -> f64) -> ArrayRef {
    floats(noise(99, rows).iter().enumerate().map(|(row, noise)| signal(row) + noise))
}

fn named(prefix: &str, keys: &[usize]) -> ArrayRef {
    texts(keys.iter().map(|key| format!("{prefix}{key}")))
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let centred =
        |values: &[f64]| values.iter().map(|x| x - values.iter().sum::<f64>() / values.len() as f64).collect();
    let [a, b]: [Vec<f64>; 2] = [a, b].map(centred);
    let dot = fitstore_core::frame::dot;
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

fn hours(count: usize, apart: i64) -> Vec<DateTime> {
    date(2025, 1, 1).at(0, 0, 0, 0).series(apart.hours()).take(count).collect()
}

#[test]
fn a_time_in_any_form_gets_a_date_step_that_serves_later_rows() {
    let times = hours(400, 29);
    let seconds = || times.iter().map(|time| time.duration_since(date(1970, 1, 1).into()).as_secs());
    let written = |pattern: &str| texts(times.iter().map(|time| time.strftime(pattern).to_string()));
    let patterns = [
        "%Y-%m-%dT%H:%M:%S+09:00",
        "%Y-%m-%d",
        "%Y%m%d",
        "%m/%d/%Y",
        "%-d/%-m/%Y %-H:%M",
        "%d.%m.%y",
        "%Y/%m/%d %H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y",
        "%B %-d, %Y",
    ];
    let typed: [ArrayRef; 3] = [
        Arc::new(TimestampSecondArray::from_iter_values(seconds())),
        Arc::new(Date32Array::from_iter_values(seconds().map(|second| (second / 86_400) as i32))),
        integers(seconds()),
    ];
    for cells in patterns.map(written).into_iter().chain(typed) {
        let rows = table([("created_at", cells), ("y", noisy(400, |row| row as f64 / 100.0))]);
        let proposed = Proposed::new(&rows.slice(0, 300));
        assert!(proposed.step("date", "created_at").is_some() && proposed.step("target", "created_at").is_none());
        assert!(proposed.feature("created_at_epoch").is_sorted(), "{}", proposed.text);
        assert!(serve(proposed.trained.plan(), &rows.slice(300, 100)).concat().iter().all(|x| x.is_finite()));
    }
}

#[test]
fn day_and_month_are_told_apart_by_the_option_or_else_by_the_gaps() {
    let months = texts((0..48).map(|month| format!("01/{:02}/{}", month % 12 + 1, 2020 + month / 12)));
    let rows = [table([("month", months), ("y", noisy(48, |_| 0.0))])];
    assert_mentions(&try_propose(&rows, None).unwrap(), &["format = \"%d/%m/%Y\"", "check which is the day"]);
    assert_mentions(&try_propose(&rows, Some(DateOrder::MonthFirst)).unwrap(), &["format = \"%m/%d/%Y\""]);
}

/// 200 numbers, of which every tenth from the fourth is written by `odd`.
fn spoiled(plain: impl Fn(f64) -> String, odd: impl Fn(usize) -> String) -> (RecordBatch, Vec<f64>) {
    let values = draw(1, 200, |rng| (rng.f64() * 500_000.0).round() / 100.0 - 500.0);
    let cells = values.iter().enumerate().map(|(row, &x)| if row % 25 == 3 { odd(row) } else { plain(x) });
    (table([("x", texts(cells)), ("other", floats(noise(2, 200))), ("y", noisy(200, |_| 0.0))]), values)
}

/// Checks that `feature` is the numbers of a [`spoiled`] column, scaled.
#[track_caller]
fn assert_reads(feature: &[f64], values: &[f64]) {
    let plain = |values: &[f64]| (0..200).filter(|row| row % 25 != 3).map(|row| values[row]).collect::<Vec<_>>();
    assert_close(&[correlation(&plain(feature), &plain(values))], &[1.0], 1e-9);
}

#[test]
fn markers_and_stray_cells_among_numbers_are_listed_as_missing() {
    for marker in ["#N/A", "#DIV/0!", "-", "\\N", "Unknown", "inf", "<NA>", "-9999", "see note"] {
        let (rows, values) = spoiled(|x| x.to_string(), |_| marker.to_owned());
        let proposed = Proposed::new(&rows);
        assert_eq!(proposed.spec["missing"], json!([marker]), "{}", proposed.text);
        assert_reads(&proposed.feature("x"), &values);
    }
    let (rows, _) = spoiled(|x| x.to_string(), |_| "see note".to_owned());
    assert_mentions(&Proposed::new(&rows).text, &["\"see note\",  # in \"x\", row 4"]);
}

#[test]
fn a_cell_that_cannot_be_called_missing_is_named() {
    let numbers = |row: usize| if row % 40 == 3 { format!("{row} kg") } else { format!("{row}.5") };
    let rows =
        table([("x", texts((0..600).map(numbers))), ("other", floats(noise(2, 600))), ("y", noisy(600, |_| 0.0))]);
    assert_mentions(&Proposed::new(&rows).text, &["\"x\": most cells are numbers, but \"3 kg\" in row 4"]);

    let (rows, _) = spoiled(|x| x.to_string(), |_| "unknown".to_owned());
    let classes = texts((0..200).map(|row| ["known", "unknown"][row % 2]));
    let rows = table([("x", rows["x"].clone()), ("other", rows["other"].clone()), ("y", classes)]);
    assert_mentions(&Proposed::new(&rows).text, &["\"x\": \"unknown\" in row 4 is not a number"]);

    let (rows, _) = spoiled(|x| x.to_string(), |_| "#N/A".to_owned());
    let error = try_propose(&[table([("x", rows["other"].clone()), ("y", rows["x"].clone())])], None).unwrap_err();
    assert_mentions(&error.to_string(), &["column \"y\", row 4: \"#N/A\" is not a number"]);
}

#[test]
fn amounts_are_read_without_their_signs() {
    fn grouped(x: f64, separator: &str, decimal: &str) -> String {
        let digits = format!("{:.2}", x.abs()).replace('.', decimal);
        if x.abs() < 1000.0 { digits } else { format!("{}{separator}{}", &digits[..1], &digits[1..]) }
    }
    let minus = |x: f64| if x < 0.0 { "-" } else { "" };
    let notations: [&dyn Fn(f64) -> String; 4] = [
        &|x| format!("{}${}", minus(x), grouped(x, ",", ".")),
        &|x| if x < 0.0 { format!("(£{})", grouped(x, ",", ".")) } else { format!("£{}", grouped(x, ",", ".")) },
        &|x| format!("{}{} €", minus(x), grouped(x, ".", ",")),
        &|x| format!("{x}%"),
    ];
    for (notation, odd) in notations.into_iter().zip(["", "#N/A", "N/A", "-"]) {
        let (rows, values) = spoiled(notation, |_| odd.to_owned());
        let proposed = Proposed::new(&rows);
        assert_reads(&proposed.feature("x_amount"), &values);
        let served = |x: ArrayRef| serve(proposed.trained.plan(), &table([("x", x), ("other", floats([0.0]))]));
        assert_eq!(served(floats([1234.5])), served(texts([notation(1234.5)])));
    }
}

#[test]
fn recurring_whole_numbers_are_codes_if_their_order_says_nothing() {
    let keys = draw(1, 3000, |rng| (rng.f64().powi(3) * 600.0) as usize);
    let ids = draw(2, 600, |rng| rng.i64(1000..90_000));
    let effects = noise(3, 600);
    let sizes = draw(4, 3000, |rng| rng.i64(1000..1600));
    let column = || integers(keys.iter().map(|&key| ids[key]));
    for strength in [0.0, 0.5] {
        let y = noisy(3000, |row| strength * effects[keys[row]] + sizes[row] as f64 / 300.0);
        let proposed = Proposed::new(&table([("resource", column()), ("size", integers(sizes.clone())), ("y", y)]));
        assert!(proposed.step("target", "resource").is_some() && proposed.step("standard", "size").is_some());
    }
    let even = draw(5, 3000, |rng| rng.usize(..300));
    let rows =
        table([("shop", integers(even.iter().map(|&key| key as i64))), ("y", noisy(3000, |row| effects[even[row]]))]);
    assert!(Proposed::new(&rows).step("target", "shop").is_some());
}

#[test]
fn copies_of_a_row_share_its_fold() {
    let labels = draw(1, 1500, |rng| f64::from(rng.u8(..10) == 0));
    let keys = draw(2, 1500, |rng| rng.usize(..700));
    let sizes = noise(3, 1500);
    let rng = &mut Rng::with_seed(4);
    let positives: Vec<usize> = (0..1500).filter(|&row| labels[row] == 1.0).collect();
    let tenfold: Vec<usize> = (0..1500).chain(positives.repeat(9)).collect();
    let at_random: Vec<usize> = (0..1500).chain((0..1200).map(|_| positives[rng.usize(..positives.len())])).collect();
    for (order, columns) in [(&tenfold, 4), (&tenfold, 2), (&at_random, 4)] {
        let y: Vec<f64> = order.iter().map(|&row| labels[row]).collect();
        let all = [
            ("y", floats(y.clone())),
            ("key", texts(order.iter().map(|&row| format!("k{}", keys[row])))),
            ("size", floats(order.iter().map(|&row| sizes[row]))),
            ("row", integers(0..order.len() as i64)),
        ];
        let proposed = Proposed::new(&table(all.into_iter().take(columns)));
        assert!(!proposed.spec["folds"]["group"].is_null(), "{}", proposed.text);
        assert!(correlation(&proposed.feature("key"), &y) < 0.15);
    }
}

#[test]
fn rows_that_are_alike_by_chance_are_not_copies_and_their_cross_is_found() {
    let [a, b] = [1, 2].map(|seed| draw(seed, 2000, |rng| rng.usize(..12)));
    let y = integers((0..2000).map(|row| ((a[row] + b[row]) % 2) as i64));
    let proposed = Proposed::new(&table([("a", named("a", &a)), ("b", named("b", &b)), ("y", y)]));
    assert!(proposed.spec["folds"]["group"].is_null() && proposed.step("cross", "a").is_some(), "{}", proposed.text);
}

#[test]
fn columns_that_together_are_the_target_are_left_out_and_named() {
    let [a, b, c, other] = [1, 2, 3, 4].map(|seed| draw(seed, 300, |rng| 1.0 + (100.0 * normal(rng).exp()).round()));
    let totals: [&dyn Fn(usize) -> f64; 4] = [
        &|row| a[row] + b[row] + c[row],
        &|row| (a[row] - b[row] + c[row] / 10.0).round(),
        &|row| a[row] * b[row] / c[row],
        &|row| (a[row] + b[row] + c[row]).ln(),
    ];
    for total in totals {
        let columns =
            [("a", &a), ("b", &b), ("c", &c), ("other", &other)].map(|(name, values)| (name, floats(values.clone())));
        let proposed = Proposed::new(&table(columns.into_iter().chain([("y", floats((0..300).map(total)))])));
        assert_eq!(proposed.names(), ["other"], "{}", proposed.text);
        assert_mentions(&proposed.text, &["\"b\": it gives the target away: together with \"a\", \"c\""]);
    }
    let honest =
        table([("a", floats(a.clone())), ("b", floats(b.clone())), ("y", noisy(300, |row| (a[row] + b[row]) / 30.0))]);
    assert_eq!(Proposed::new(&honest).names(), ["a", "b"]);
}

#[test]
fn of_two_columns_that_are_one_only_one_is_kept() {
    let keys = draw(1, 300, |rng| rng.usize(..15));
    let celsius = draw(2, 300, |rng| 20.0 * rng.f64());
    let rows = table([
        ("code", named("D", &keys)),
        ("department", named("Department ", &keys)),
        ("department_id", integers(keys.iter().map(|&key| (key * 7 % 15) as i64))),
        ("celsius", floats(celsius.clone())),
        ("fahrenheit", floats(celsius.iter().map(|x| (180.0 * x + 3200.0).round() / 100.0))),
        ("again", floats(celsius.clone())),
        ("squared", floats(celsius.iter().map(|x| x * x))),
        ("y", noisy(300, |_| 0.0)),
    ]);
    let proposed = Proposed::new(&rows);
    assert_eq!(proposed.names(), ["celsius", "squared", "department"], "{}", proposed.text);
    assert_mentions(&proposed.text, &["\"code\": it is \"department\"", "\"fahrenheit\": it is \"celsius\""]);
}

#[test]
fn the_search_finds_text_shapes_products_counts_and_gaps() {
    const ROWS: usize = 3000;
    let [a, b] = [1, 2].map(|seed| noise(seed, ROWS));
    let numbers = || [("a", floats(a.clone())), ("b", floats(b.clone()))];
    let found = |columns: &[(&str, ArrayRef)], signal: &dyn Fn(usize) -> f64, feature: &str| {
        let proposed = Proposed::new(&table(columns.iter().cloned().chain([("y", noisy(ROWS, signal))])));
        assert!(proposed.names().iter().any(|name| name.contains(feature)), "{}", proposed.text);
    };
    found(&numbers(), &|row| a[row].abs(), "a_bin=");
    found(&numbers(), &|row| a[row] * b[row], "_times_");

    let names = draw(3, ROWS, |rng| {
        format!("{} {}", ["Dr", "Mr"][rng.usize(..2)], String::from_iter([(); 6].map(|()| rng.lowercase())))
    });
    found(&[("name", texts(&names)), numbers()[0].clone()], &|row| f64::from(names[row].starts_with('D')), "name");

    let keys = draw(4, ROWS, |rng| (rng.f64().powi(2) * 1500.0) as usize);
    let sizes: Vec<f64> = (0..1500).map(|key| keys.iter().filter(|&&other| other == key).count() as f64).collect();
    found(&[("key", named("k", &keys))], &|row| sizes[keys[row]].min(4.0) / 2.0, "key_count");

    let shops = draw(5, ROWS, |rng| rng.usize(..150));
    let usual = noise(6, 150);
    let prices = floats((0..ROWS).map(|row| 5.0 * usual[shops[row]] + a[row]));
    found(&[("shop", named("s", &shops)), ("price", prices)], &|row| a[row], "price_vs_shop");
}

#[test]
fn nothing_is_added_for_labels_that_are_noise() {
    for seed in 0..3 {
        let key = |place: u64, count: usize| named("k", &draw(10 * seed + place, 1500, |rng| rng.usize(..count)));
        let number = |place: u64| floats(noise(10 * seed + place, 1500));
        let columns = [key(1, 3), key(2, 15), key(3, 200), number(4), number(5), number(6)];
        let proposed = Proposed::new(&table(["a", "b", "c", "d", "e", "y"].into_iter().zip(columns)));
        assert_eq!(proposed.names(), ["d", "e", "a=k0", "a=k1", "a=k2", "b", "c"], "{}", proposed.text);
    }
}

#[test]
fn a_cross_that_does_not_last_is_not_proposed_for_rows_that_have_a_time() {
    const ROWS: usize = 3000;
    let [a, b] = [1, 2].map(|seed| draw(seed, ROWS, |rng| rng.usize(..4)));
    let mut order: Vec<usize> = (0..ROWS).collect();
    Rng::with_seed(3).shuffle(&mut order);
    let start = date(2025, 1, 1).at(0, 0, 0, 0);
    let times = texts(order.iter().map(|&hour| (start + SignedDuration::from_hours(hour as i64)).to_string()));
    for (end, is_proposed) in [(ROWS, true), (ROWS * 7 / 10, false)] {
        let y = noisy(ROWS, |row| if order[row] < end { ((a[row] + b[row]) % 2) as f64 } else { 0.5 });
        let proposed =
            Proposed::new(&table([("a", named("a", &a)), ("b", named("b", &b)), ("t", times.clone()), ("y", y)]));
        assert_eq!(proposed.step("cross", "a").is_some(), is_proposed, "{}", proposed.text);
    }
}

/// So many columns leave room for a sample of only 1,048 rows.
#[test]
fn the_sample_is_of_the_whole_file_and_the_spec_is_the_same_however_it_comes() {
    const ROWS: usize = 2000;
    let y = integers((0..ROWS).map(|row| i64::from(row >= 1500)));
    let leak = floats((0..ROWS).map(|row| if row >= 1500 { 7.5 } else { 0.0 }));
    let late = texts((0..ROWS).map(|row| if row == ROWS - 1 { "#REF!".to_owned() } else { format!("{}.5", row % 97) }));
    let empty: ArrayRef = Arc::new(arrow_array::NullArray::new(ROWS));
    let others = (0..1997).map(|place| (format!("e{place}"), empty.clone()));
    let rows = table(
        [("y", y), ("leak", leak), ("late", late)]
            .map(|(name, cells)| (name.to_owned(), cells))
            .into_iter()
            .chain(others),
    );
    let whole = try_propose(std::slice::from_ref(&rows), None).unwrap();
    assert_mentions(&whole, &["a sample of 1048 of 2000 rows", "\"leak\": it gives the target away", "\"#REF!\""]);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let batches = [rows.slice(0, 1), rows.slice(1, 0), rows.slice(1, 1700), rows.slice(1701, 299)];
    assert_eq!(one_thread.install(|| try_propose(&batches, None)).unwrap(), whole);
}

/// One of many kinds of awkward column, which may follow `signal`.
fn awkward(rng: &mut Rng, signal: &[f64]) -> ArrayRef {
    const ODD: [&str; 16] = [
        "",
        " ",
        "NA",
        "#N/A",
        "-",
        "inf",
        "1e999",
        "0",
        "-999",
        "007",
        "$5",
        "2026-01-01",
        "a\"b'\n#",
        "true",
        "1e300",
        "%",
    ];
    let kind = rng.u8(..12);
    let odd_share = [0.0, 0.0, 0.02, 0.5, 0.99][rng.usize(..5)];
    let odd = [(); 2].map(|()| ODD[rng.usize(..ODD.len())]);
    let cell = |&x: &f64| match (x + normal(rng), kind) {
        _ if rng.f64() < odd_share => odd[rng.usize(..2)].to_owned(),
        (x, 0) => x.to_string(),
        (x, 1) => x.round().to_string(),
        (x, 2) => (x * 1e17).round().to_string(),
        (x, 3) => format!("k{}", (5.0 * x).round()),
        (x, 4) => format!("${:.2}", x.exp()),
        (x, 5) => (date(2026, 1, 1) + ((99.0 * x) as i64).days()).strftime("%d/%m/%Y").to_string(),
        (x, 6) => format!(
            "{} {}",
            ["low", "high"][usize::from(x > 0.0)],
            String::from_iter([(); 5].map(|()| rng.alphabetic()))
        ),
        (x, 7) => (x > 0.0).to_string(),
        (x, 8) => (x.exp() * 1e-200).to_string(),
        (_, 9) => "word ".repeat(if rng.u8(..50) == 0 { 900 } else { rng.usize(..4) }),
        (x, 10) => (date(2026, 1, 1).at(0, 0, 0, 0) + ((9999.0 * x) as i64).minutes()).to_string(),
        (x, _) => x.exp().to_string(),
    };
    let cells: Vec<String> = signal.iter().map(cell).collect();
    match cells.iter().map(|cell| cell.parse::<f64>()).collect::<Result<Vec<_>, _>>() {
        Ok(numbers) if rng.bool() => floats(numbers),
        _ => texts(cells),
    }
}

#[test]
fn every_spec_fits_and_serves_its_rows() {
    const NAMES: [&str; 12] =
        ["a", "b", "a_x_b", "a_count", "a_text", "b_epoch", "a_amount", "A ", "a=k1", "it's \"x\"\n", "select", "b_id"];
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let signal = noise(seed, [1, 2, 12, 60, 150, 400][rng.usize(..6)]);
        let y = match rng.u8(..4) {
            0 => floats(signal.iter().map(|x| x * x + x)),
            1 => texts(signal.iter().map(|&x| ["-", "b"][usize::from(x > 1.0)])),
            2 => integers(signal.iter().map(|x| (1.3 * x).round() as i64)),
            _ => floats(signal.iter().map(|x| x.exp())),
        };
        let mut names = NAMES;
        rng.shuffle(&mut names);
        let count = rng.usize(1..8);
        let rows = table(names[..count].iter().map(|&name| (name, awkward(rng, &signal))).chain([("y", y)]));
        match try_propose(std::slice::from_ref(&rows), None) {
            Err(error) => assert_mentions(&error.to_string(), &["no other column has values"]),
            Ok(text) => {
                let trained = Spec::parse(&text).and_then(|spec| try_fit(&spec.to_json(), &rows));
                let trained = trained.unwrap_or_else(|error| panic!("{seed}: {error}\n{text}"));
                let features = [training(&trained), serve(trained.plan(), &rows)].concat().concat();
                assert!(features.iter().all(|x| x.is_finite()), "{seed}\n{text}");
            }
        }
    }
}
