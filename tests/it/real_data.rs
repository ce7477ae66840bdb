//! Public files, read in place from `../shared/data`. They are not part of this project.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_array::UInt32Array;
use serde_json::json;

use crate::support::*;

fn real(name: &str) -> PathBuf {
    in_repository("../shared/data").join(name)
}

fn titanic(step: serde_json::Value) -> serde_json::Value {
    json!({"target": {"column": "Survived", "type": "binary"}, "steps": [with(json!({"kind": "target"}), step)]})
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs ../shared/data")]
fn titanic_serves_each_sexs_survival_rate() {
    let trained = fit(&titanic(json!({"columns": ["Sex"], "smoothing": 0})), &read(&real("titanic_train.csv")));
    assert_close(&serve(trained.plan(), &table([("Sex", words("female,male"))])).concat(), &[0.742038, 0.188908], 1e-6);
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs ../shared/data")]
fn titanic_training_features_follow_the_callers_folds() {
    let spec = with(titanic(json!({"columns": ["Sex"], "smoothing": 0})), json!({"folds": {"column": "fold"}}));
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    training(&fit(&spec, &read(&real("titanic_folds.csv"))))
        .iter()
        .for_each(|row| *counts.entry(format!("{:.6}", row[0])).or_default() += 1);
    let male = [("0.189415", 91), ("0.191136", 89), ("0.195055", 86), ("0.198347", 87), ("0.203966", 97)];
    let female = [("0.709677", 45), ("0.742718", 56), ("0.747619", 52), ("0.751196", 53), ("0.752427", 56)];
    assert_eq!(counts, male.into_iter().chain(female).map(|(value, rows)| (value.to_owned(), rows)).collect());
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs ../shared/data")]
fn titanic_gets_an_m_for_each_column() {
    let trained =
        fit(&titanic(json!({"columns": ["Sex", "Ticket", "Pclass", "Name"]})), &read(&real("titanic_train.csv")));
    assert_eq!([0, 1, 2, 3].map(|place| learned(trained.plan(), place)["m"].clone()), [2.0, 2f64.sqrt(), 8.0, 16384.0]);
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs ../shared/data")]
fn every_file_goes_through_init_fit_and_transform_unedited() {
    let files = [
        ("amazon_train.csv", "ACTION", 32_769),
        ("bank.csv", "y", 4521),
        ("bike_hour.csv", "cnt", 17_376),
        ("seoul_apt_sales_202307_cp949.csv --encoding cp949", "거래금액(만원)", 2608),
        ("telco_churn.csv", "Churn", 7043),
        ("videogame_sales.csv", "Global_Sales", 16_572),
        ("titanic_folds.csv", "Survived", 712),
        ("titanic_test.csv", "Pclass", 418),
        ("titanic_train.csv", "Survived", 891),
    ];
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(real(""), sandbox.path("data")).unwrap();
    for (data, target, rows) in files {
        let spec = sandbox.ok(&format!("init data/{data} --target {target}"));
        let findings: &[&str] = match target {
            "ACTION" => &["\"RESOURCE\",  # 7518 categories", "\"ROLE_CODE\": it is \"ROLE_TITLE\""],
            "cnt" => &["format = \"%d/%m/%Y\"", "\"casual\": it gives the target away: together with \"registered\""],
            "Global_Sales" => &["\"Other_Sales\": it gives the target away: together with \"NA_Sales\""],
            _ => &[],
        };
        assert_mentions(&spec, findings);
        sandbox.write("spec.toml", spec);
        let version = sandbox.json(&format!("fit p data/{data} --spec spec.toml"));
        let served = sandbox.json(&format!("transform p@latest data/{data} -o out.parquet"));
        assert_eq!((&version["rows"], &served["rows"]), (&json!(rows), &json!(rows)), "{data}");
    }
    let unlabelled = sandbox.ok("transform p@latest data/titanic_test.csv");
    assert!(
        unlabelled.lines().count() == 419 && !unlabelled.contains(",,"),
        "the Fare that only this file lacks is filled"
    );
    assert_mentions(&sandbox.fails("init data/seoul_apt_sales_202307_cp949.csv --target x"), &["--encoding"]);
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs ../shared/data")]
fn random_halves_of_real_files_do_not_look_drifted() {
    for (name, seed) in ["amazon_train.csv", "employee_salaries.csv", "titanic_train.csv"].into_iter().zip(0..) {
        let rows = read(&real(name));
        let mut order: Vec<u32> = (0..rows.num_rows() as u32).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        let rows = arrow_select::take::take_record_batch(&rows, &UInt32Array::from(order)).unwrap();
        let half = rows.num_rows() / 2;
        let columns = rows.schema_ref().fields().iter().map(|field| field.name()).collect::<Vec<_>>();
        let trained = fit(&step(json!({"kind": "frequency", "columns": columns})), &rows.slice(0, half));
        for size in [half, 100] {
            let worst =
                fitstore_core::monitor::drift(trained.plan(), &observe(trained.plan(), &rows.slice(half, size)))
                    .remove(0);
            assert!(worst.divergence.psi < 0.05, "{name}: {worst:?}");
        }
    }
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs ../shared/data")]
fn the_drift_guide_works() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(real("bike_hour.csv"), sandbox.path("hour.csv")).unwrap();
    crate::docs::follow("docs/drift-guide.md", &sandbox);
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs ../shared/data")]
fn the_modelling_guide_works() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(real("employee_salaries.csv"), sandbox.path("salaries.csv")).unwrap();
    crate::docs::follow("docs/modelling-guide.md", &sandbox);
}
